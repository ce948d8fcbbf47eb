"""Encoding of images to an H.264 video that ordinary players open. Requires the video extra."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, Interpolation, VideoReformatter

from weedbench.data.sample import Pixels

TICKS_PER_SECOND = 90_000
# A constant quantizer on one thread takes a third of the processor time of x264's default rate control.
ENCODER_OPTIONS = {"preset": "ultrafast", "qp": "26", "threads": "1"}


class VideoWriter:
    """Appends RGB frames of one size to an MP4 container, each at its own timestamp."""

    def __init__(self, container: OutputContainer, frame_rate: Fraction) -> None:
        self._container = container
        self._stream = container.add_stream("libx264", frame_rate.limit_denominator(1001), dict(ENCODER_OPTIONS))
        self._reformatter = VideoReformatter()
        self._previous_timestamp = -1
        encoder = self._stream.codec_context
        encoder.time_base = Fraction(1, TICKS_PER_SECOND)
        encoder.pix_fmt = "yuv420p"
        encoder.colorspace = Colorspace.ITU709
        encoder.color_primaries = ColorPrimaries.BT709
        encoder.color_trc = ColorTrc.BT709
        encoder.color_range = ColorRange.MPEG

    def write_frame(self, pixels: Pixels, time_s: float) -> None:
        height, width = pixels.shape[:2]
        if height % 2 or width % 2:  # yuv420p needs an even size
            pixels = np.pad(pixels, [(0, height % 2), (0, width % 2), (0, 0)], "edge")
        encoder = self._stream.codec_context
        if not encoder.is_open:
            encoder.height, encoder.width = pixels.shape[:2]
        frame = self._reformatter.reformat(
            av.VideoFrame.from_numpy_buffer(pixels, "rgb24"),
            format="yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
            interpolation=Interpolation.POINT,
            threads=1,
        )
        # MP4 needs increasing timestamps, but those of a transport stream may jump back.
        self._previous_timestamp = max(round(time_s * TICKS_PER_SECOND), self._previous_timestamp + 1)
        frame.pts = self._previous_timestamp
        frame.time_base = encoder.time_base
        self._container.mux(self._stream.encode(frame))

    def flush_encoder(self) -> None:
        self._container.mux(self._stream.encode())


@contextmanager
def open_video_writer(path: Path, frame_rate: Fraction) -> Iterator[VideoWriter]:
    """Yield a writer of the MP4 file `path`. `frame_rate` is nominal, and sets only the last frame's duration."""
    with av.open(f"file:{path}", "w", "mp4", container_options={"movflags": "+faststart"}) as container:
        writer = VideoWriter(container, frame_rate)
        yield writer
        writer.flush_encoder()
