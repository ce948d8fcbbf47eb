from fractions import Fraction

import numpy as np
import pytest

from tests.deployment.helpers import CROP
from tests.deployment.videos import av, read_video
from weedbench.deployment.video_writer import open_video_writer


def write_frames(path, times_s):
    with open_video_writer(path, Fraction(10)) as writer:
        for time_s in times_s:
            writer.write_frame(np.full((31, 45, 3), CROP, np.uint8), time_s)
    return path


def test_video_is_h264_in_yuv420p_with_its_index_first(tmp_path):
    path = write_frames(tmp_path / "a.mp4", [0])
    with av.open(str(path)) as container:
        decoder = container.streams.video[0].codec_context
        assert (decoder.name, decoder.pix_fmt, decoder.width, decoder.height) == ("h264", "yuv420p", 46, 32)
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")


def test_frames_keep_their_times_and_colors(tmp_path):
    times_s, frames = zip(*read_video(write_frames(tmp_path / "a.mp4", [0, 0.033, 0.05, 7.5])), strict=True)
    assert times_s == pytest.approx([0, 0.033, 0.05, 7.5])
    assert np.abs(np.array(frames, int) - CROP).max() <= 4


def test_times_that_do_not_increase_lose_no_frame(tmp_path):
    assert len(read_video(write_frames(tmp_path / "a.mp4", [0, 1, 1, 0.5, 2]))) == 5
