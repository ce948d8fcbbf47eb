from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from tests.deployment.helpers import CROP, write_field_image
from tests.deployment.videos import LOSSLESS, av, create_frames, write_video
from weedbench import InvalidFileError
from weedbench.deployment import video_reader
from weedbench.deployment.video_reader import inspect_video, read_frames

NOISE = np.random.default_rng(0).integers(0, 256, (12, 32, 40, 3), np.uint8)


def read_times(path, frame_stride=1):
    return [round(frame.time_s, 6) for frame in read_frames(path, frame_stride)]


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv", ".avi", ".ts"])
def test_reordered_frames_get_presentation_times_from_0(suffix, tmp_path):
    path = write_video(tmp_path / f"a{suffix}", create_frames(12))
    assert inspect_video(path).frame_count == 12
    assert read_times(path) == [index / 10 for index in range(12)]


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_variable_frame_rate_keeps_its_times(suffix, tmp_path):
    path = write_video(tmp_path / f"a{suffix}", create_frames(5), times_ms=[0, 33, 50, 900, 1250])
    assert read_times(path) == [0, 0.033, 0.05, 0.9, 1.25]


def test_stride_selects_frames_of_odd_size_exactly(tmp_path):
    expected = NOISE[:, :31, :37]
    frames = list(read_frames(write_video(tmp_path / "a.mkv", expected, **LOSSLESS), 5))
    assert [frame.index for frame in frames] == [0, 5, 10]
    np.testing.assert_array_equal([frame.pixels for frame in frames], expected[::5])


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("quarter_turns", range(4))
def test_display_matrix_is_applied(quarter_turns, is_mirrored, tmp_path):
    def configure(stream):
        stream.set_display_rotation(90 * quarter_turns, hflip=is_mirrored)  # counterclockwise, then mirrored

    path = write_video(tmp_path / "a.mov", NOISE[:2], codec="png", pixel_format="rgb24", configure=configure)
    expected = np.rot90(NOISE[1], quarter_turns)
    np.testing.assert_array_equal(list(read_frames(path))[1].pixels, expected[:, ::-1] if is_mirrored else expected)


def test_anamorphic_frames_get_square_pixels(tmp_path):
    def configure(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)

    (frame,) = read_frames(write_video(tmp_path / "a.mp4", create_frames(1), configure=configure))
    assert frame.pixels.shape == (32, 60, 3)


@pytest.mark.parametrize(("pixel_format", "colorspace"), [("yuv420p", 1), ("yuvj420p", 5), ("yuv420p10le", 1)])
def test_colors_follow_range_depth_and_matrix_of_video(pixel_format, colorspace, tmp_path):
    def configure(stream):
        stream.codec_context.colorspace = colorspace  # 1 is BT.709, and 5 is BT.601

    frames = np.full((1, 32, 40, 3), CROP, np.uint8)
    (frame,) = read_frames(write_video(tmp_path / "a.mp4", frames, pixel_format=pixel_format, configure=configure))
    assert frame.pixels.mean((0, 1)) == pytest.approx(CROP, abs=3)


def test_stream_that_starts_between_keyframes_is_read_from_next_keyframe(tmp_path):
    path = write_video(tmp_path / "a.ts", create_frames(12))
    with av.open(str(path)) as container:
        third_packet_offset = list(container.demux(video=0))[2].pos
    path.write_bytes(path.read_bytes()[third_packet_offset:])
    assert len(read_times(path)) == 6


@pytest.mark.parametrize("fraction", [0, 0.01, 0.5, 0.95])
@pytest.mark.parametrize(
    ("name", "options"), [("a.mp4", {}), ("a.mp4", {"movflags": "faststart"}), ("a.mkv", {}), ("a.avi", {})]
)
def test_truncated_video_is_rejected_before_decoding(name, options, fraction, tmp_path):
    path = write_video(tmp_path / name, NOISE, **options)
    path.write_bytes(path.read_bytes()[: int(fraction * path.stat().st_size)])
    with pytest.raises(InvalidFileError, match=rf"{name}: (the video is truncated|not a complete)"):
        inspect_video(path)


@pytest.mark.parametrize(("name", "options"), [("a.mp4", {}), ("a.mkv", {"live": "1"}), ("a.avi", {})])
def test_trailing_data_and_unknown_length_are_not_truncation(name, options, tmp_path):
    path = write_video(tmp_path / name, NOISE, **options)
    path.write_bytes(path.read_bytes() + b"camera trailer")
    assert inspect_video(path).frame_count == len(NOISE)


def test_corrupt_frame_is_rejected(tmp_path):
    path = write_video(tmp_path / "a.mp4", NOISE)
    with av.open(str(path)) as container:
        packet = list(container.demux(video=0))[6]
    with path.open("r+b") as file:
        file.seek(packet.pos + packet.size // 2)
        file.write(bytes(packet.size // 2))
    with pytest.raises(InvalidFileError, match="corrupt"):
        read_times(path)


def test_image_with_video_suffix_is_rejected(tmp_path):
    with pytest.raises(InvalidFileError, match="not a complete MP4"):
        inspect_video(write_field_image(tmp_path / "a.png").rename(tmp_path / "a.mp4"))


def test_file_with_only_audio_is_rejected(tmp_path):
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("pcm_s16le", 8000)
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 800), np.int16), "s16", "stereo")
        frame.sample_rate = 8000
        container.mux(stream.encode(frame))
    with pytest.raises(InvalidFileError, match="no video stream"):
        inspect_video(tmp_path / "a.mkv")


def test_frame_above_size_limit_is_rejected(tmp_path):
    path = write_video(tmp_path / "a.mkv", create_frames(1, 2, video_reader.MAX_FRAME_SIZE + 1), **LOSSLESS)
    with pytest.raises(InvalidFileError, match="8193x2, above the limit"):
        inspect_video(path)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.mp4", "ffconcat version 1.0\nfile other.ts\n"),
        ("a.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.ts\n#EXT-X-ENDLIST\n"),
    ],
    ids=["concat file", "playlist"],
)
def test_file_that_refers_to_another_video_is_rejected(name, content, tmp_path):
    write_video(tmp_path / "other.ts", NOISE)
    (tmp_path / name).write_text(content)
    av.open(str(tmp_path / name)).close()  # by default, FFmpeg follows the reference
    with pytest.raises(InvalidFileError, match="not a complete MP4"):
        inspect_video(tmp_path / name)


def test_file_name_is_not_interpreted_as_protocol(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "other.ts", NOISE)
    write_video(tmp_path / "concat:other.ts", NOISE[:3])
    assert inspect_video(Path("concat:other.ts")).frame_count == 3
