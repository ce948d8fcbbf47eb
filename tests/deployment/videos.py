"""Small videos for the tests, written and read with PyAV alone."""

from fractions import Fraction

import numpy as np
import pytest

from tests.deployment.helpers import CROP, SOIL

av = pytest.importorskip("av", reason="requires the video extra")

LOSSLESS = {"codec": "ffv1", "pixel_format": "bgr0"}


def create_frames(count, height=32, width=40):
    """Return frames of soil, of which frame i has crop in its first 2 * i columns."""
    frames = np.full((count, height, width, 3), SOIL, np.uint8)
    for index, frame in enumerate(frames):
        frame[:, : 2 * index] = CROP
    return frames


def write_video(path, frames, times_ms=None, codec="libx264", pixel_format="yuv420p", configure=None, **muxer_options):
    """Write `frames`, by default at 10 per second. `configure` receives the stream before the first frame."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", container_options=muxer_options) as container:
        stream = container.add_stream(codec, 10)
        encoder = stream.codec_context
        encoder.height, encoder.width = frames[0].shape[:2]
        encoder.pix_fmt = pixel_format
        encoder.gop_size = 6
        encoder.time_base = Fraction(1, 1000 if times_ms else 10)
        if configure:
            configure(stream)
        for pixels, timestamp in zip(frames, times_ms or range(len(frames)), strict=True):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame = frame.reformat(format=pixel_format, dst_colorspace=1 if encoder.colorspace == 1 else None)
            frame.pts = timestamp
            frame.time_base = encoder.time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def read_video(path):
    """Return the time and the RGB pixels of each frame."""
    with av.open(str(path)) as container:
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]
