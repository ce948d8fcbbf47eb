"""Decoding of a local video file to upright frames with their timestamps. Requires the video extra."""

import itertools
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from weedbench.data.sample import Pixels
from weedbench.deployment.video_files import reject_truncated_video
from weedbench.errors import InvalidFileError

MAX_FRAME_SIZE = 8192  # pixels of width or height
DEFAULT_FRAME_RATE = 25
# FFmpeg selects the demuxer by content, and those of playlists and concat files would open other files and URLs.
DEMUXER_OPTIONS = {"format_whitelist": "mov,matroska,avi,mpegts", "protocol_whitelist": "none"}
DECODER_OPTIONS = {"err_detect": "explode", "max_pixels": str(MAX_FRAME_SIZE**2)}  # by default, errors are concealed


@dataclass(frozen=True)
class VideoInfo:
    frame_count: int  # from the container, so the decoder may yield fewer
    frame_rate: Fraction  # the average


@dataclass(frozen=True)
class Frame:
    index: int  # in presentation order, from 0
    time_s: float  # the presentation time since the first frame
    pixels: Pixels


def inspect_video(path: Path) -> VideoInfo:
    """Read the container without decoding, so that a truncated video is rejected before its first frame."""
    with _open_video(path) as (container, stream):
        frame_count = 0
        for packet in _read_packets(container, stream):
            if packet.is_corrupt:
                raise InvalidFileError(path, f"the video is truncated or corrupt at frame {frame_count}")
            frame_count += packet.size > 0
        rate = stream.average_rate or stream.guessed_rate or DEFAULT_FRAME_RATE
        return VideoInfo(frame_count, Fraction(rate.numerator, rate.denominator))


def read_frames(path: Path, frame_stride: int = 1) -> Generator[Frame]:
    """Yield every `frame_stride`-th frame as a player shows it: upright, with square pixels, at the first's size."""
    with _open_video(path) as (container, stream):
        reformatter = VideoReformatter()
        for index, (frame, time_s) in enumerate(_decode_frames(path, container, stream)):
            if index == 0:
                start_time_s = time_s
                display_matrix = _read_display_matrix(frame)
                width = max(1, round(frame.width * float(stream.sample_aspect_ratio or 1)))
                height = frame.height
                _validate_frame_size(path, width, height)
            if index % frame_stride == 0:
                pixels = reformatter.reformat(frame, width, height, "rgb24", threads=1).to_ndarray()
                yield Frame(index, time_s - start_time_s, _orient_frame(pixels, display_matrix))


@contextmanager
def _open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """Open the first video stream. FFmpeg gets an open file, so it never interprets the name as a URL or pattern."""
    if not path.is_file():
        raise InvalidFileError(path, "not a regular file")
    reject_truncated_video(path)
    with path.open("rb") as file:
        try:
            container = av.open(file, "r", container_options=DEMUXER_OPTIONS)
        except (av.FFmpegError, OSError) as error:
            cause = "not a complete MP4, MOV, Matroska, WebM, AVI or MPEG-TS video"
            raise InvalidFileError(path, cause) from error
        with container:
            streams = [stream for stream in container.streams.video if not _is_cover_image(stream)]
            if not streams or streams[0].codec_context is None:
                raise InvalidFileError(path, "the file has no video stream in a supported codec")
            _validate_frame_size(path, streams[0].codec_context.width, streams[0].codec_context.height)
            try:
                yield container, streams[0]
            except av.FFmpegError as error:
                raise InvalidFileError(path, f"the video is truncated or corrupt ({error.strerror})") from error


def _is_cover_image(stream: av.VideoStream) -> bool:
    return bool(stream.disposition & Disposition.attached_pic)


def _validate_frame_size(path: Path, width: int, height: int) -> None:
    if max(width, height) > MAX_FRAME_SIZE:
        raise InvalidFileError(path, f"its frames are {width}x{height}, above the limit of {MAX_FRAME_SIZE} per side")


def _read_packets(container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet]:
    """Yield the packets from the first keyframe on. A recording of a live stream may start before one."""
    return itertools.dropwhile(lambda packet: not packet.is_keyframe, container.demux(stream))


def _decode_frames(
    path: Path, container: InputContainer, stream: av.VideoStream
) -> Iterator[tuple[av.VideoFrame, float]]:
    """Yield each frame with its presentation time in seconds."""
    stream.codec_context.options = dict(DECODER_OPTIONS)
    # AVI stores only decoding times. The n-th frame is presented at that of the n-th packet, even if it is reordered.
    decoding_times: deque[int | None] = deque()
    index = 0
    for packet in _read_packets(container, stream):
        if container.format.name == "avi" and packet.size:
            decoding_times.append(packet.dts)
        for frame in stream.decode(packet):
            timestamp = decoding_times.popleft() if decoding_times else frame.best_effort_timestamp
            if timestamp is None or frame.is_corrupt or frame.decode_error_flags:
                raise InvalidFileError(path, f"the video is truncated or corrupt at frame {index}")
            yield frame, float(timestamp * stream.time_base)
            index += 1
    if index == 0:
        raise InvalidFileError(path, "the video has no frames")


def _read_display_matrix(frame: av.VideoFrame) -> list[list[int]]:
    """Return the 2x2 matrix that maps a stored (x, y) row vector to a displayed one, up to a positive factor."""
    side_data = frame.side_data.get("DISPLAYMATRIX")
    if side_data is None:
        return [[1, 0], [0, 1]]
    return np.frombuffer(bytes(side_data), np.int32).reshape(3, 3)[:2, :2].tolist()


def _orient_frame(pixels: NDArray[Any], display_matrix: list[list[int]]) -> Pixels:
    """Apply the rotation and mirroring of `display_matrix`, to the nearest quarter turn."""
    (x_to_x, x_to_y), (y_to_x, y_to_y) = display_matrix
    if abs(x_to_y) > abs(x_to_x):
        pixels = pixels.swapaxes(0, 1)
        row_direction, column_direction = x_to_y, y_to_x
    else:
        row_direction, column_direction = y_to_y, x_to_x
    if row_direction < 0:
        pixels = pixels[::-1]
    if column_direction < 0:
        pixels = pixels[:, ::-1]
    return np.ascontiguousarray(pixels)
