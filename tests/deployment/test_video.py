"""`predict` on videos."""

import threading
import weakref

import numpy as np
import pandas as pd
import pytest

import weedbench
from tests.deployment.helpers import CROP, SOIL, export_edited_bundle, write_field_image
from tests.deployment.videos import LOSSLESS, create_frames, read_video, write_video
from weedbench.deployment import video
from weedbench.deployment.pipeline import Pipeline

pytestmark = pytest.mark.slow

ARTIFACT_COLOR = (0, 0, 255)


def list_files(directory):
    return sorted(path.relative_to(directory).as_posix() for path in directory.rglob("*") if path.is_file())


def test_frame_table_has_cover_and_time_of_every_third_frame(exact_run, cli, tmp_path, output_directory):
    path = write_video(tmp_path / "a.mkv", create_frames(7), [0, 10, 20, 500, 510, 520, 2000], **LOSSLESS)
    options = ("--out", output_directory, "--frame-stride", 3, "--json", *exact_run.cli_options)
    (row,) = cli("predict", exact_run.id, path, *options)
    frames = pd.read_csv(output_directory / "frames/a.csv")
    assert frames[["frame", "time_s", "cover_crop"]].to_numpy().tolist() == [[0, 0, 0], [3, 0.5, 0.15], [6, 2, 0.3]]
    assert (row["frames"], row["cover_crop"], row["width"], row["height"]) == (3, pytest.approx(0.15), 40, 32)
    assert row["frames_per_second"] > 0


def test_overlay_video_shows_prediction_of_each_frame(exact_run, tmp_path, output_directory):
    frames = create_frames(9)
    exact_run.predict(write_video(tmp_path / "a.mkv", frames, **LOSSLESS), out=output_directory, frame_stride=8)
    times_s, overlays = zip(*read_video(output_directory / "overlays/a.mp4"), strict=True)
    expected = [np.asarray(exact_run.load()(frame).overlay(), int) for frame in frames[::8]]
    assert times_s == pytest.approx([0, 0.8])
    assert np.abs(np.array(overlays) - expected).mean() < 3


def test_detections_are_counted_per_frame(detector_run, tmp_path, output_directory):
    frames = np.zeros((2, 32, 40, 3), np.uint8)
    frames[1, 4:12, 4:12] = 255
    detector_run.predict(write_video(tmp_path / "a.mkv", frames, **LOSSLESS), out=output_directory)
    assert pd.read_csv(output_directory / "frames/a.csv")["count_crop"].tolist() == [0, 1]


def test_directory_with_image_and_videos_reports_bad_video(exact_run, image_directory, output_directory):
    write_field_image(image_directory / "a.png")
    content = write_video(image_directory / "rows/b.mp4", create_frames(3), movflags="faststart").read_bytes()
    (image_directory / "c.MP4").write_bytes(content[:-10])
    with pytest.raises(weedbench.RowsFailed) as raised:
        exact_run.predict(image_directory, out=output_directory)
    errors = raised.value.table.set_index("photo")["error"]
    assert errors.isna().to_dict() == {"a.png": True, "c.MP4": False, "rows/b.mp4": True}
    assert "truncated" in errors["c.MP4"]
    assert list_files(output_directory / "overlays") == ["a.jpg", "rows/b.mp4"]


def test_failed_frame_is_reported_and_others_are_predicted(exact_run, tmp_path, output_directory, caplog):
    frames = create_frames(3)
    frames[0] = ARTIFACT_COLOR
    table = exact_run.predict(write_video(tmp_path / "a.mkv", frames, **LOSSLESS), out=output_directory)
    assert table.loc[0, ["frames", "failed_frames", "cover_crop"]].tolist() == [3, 1, pytest.approx(0.075)]
    assert pd.read_csv(output_directory / "frames/a.csv")["error"].notna().tolist() == [True, False, False]
    assert "1 of 3 frames failed" in caplog.text


def test_video_whose_frames_all_fail_leaves_no_output(exact_run, tmp_path, output_directory):
    path = write_video(tmp_path / "a.mkv", np.full((3, 32, 40, 3), ARTIFACT_COLOR, np.uint8), **LOSSLESS)
    with pytest.raises(weedbench.RowsFailed) as raised:
        exact_run.predict(path, out=output_directory)
    assert "every frame failed: restoration artifact" in raised.value.table.loc[0, "error"]
    assert not [name for name in list_files(output_directory) if name.endswith((".mp4", "frames.csv", "a.csv"))]


def test_frames_are_resampled_to_scale_of_model(exact_run, tmp_path, output_directory):
    frames = create_frames(1)
    frames[0, :, 20] = CROP  # a line that is too thin for pixels of four times the size
    path = write_video(tmp_path / "a.mkv", frames, **LOSSLESS)
    bundle = export_edited_bundle(exact_run, tmp_path / "bundle", gsd_mm=4)
    assert bundle.predict(path, out=tmp_path / "unscaled", gsd_mm=4).loc[0, "cover_crop"] == 1 / 40
    assert bundle.predict(path, out=output_directory, gsd_mm=1).loc[0, "cover_crop"] == 0
    assert read_video(output_directory / "overlays/a.mp4")[0][1].shape == (32, 40, 3)


def test_frames_are_released_while_video_is_predicted(exact_run, tmp_path, output_directory, monkeypatch):
    live_frames = weakref.WeakValueDictionary()
    live_counts = []
    read_frames = video.read_frames

    def track_frames(*arguments):
        for frame in read_frames(*arguments):
            live_frames[frame.index] = frame.pixels
            live_counts.append(len(live_frames))
            yield frame

    monkeypatch.setattr(video, "read_frames", track_frames)
    exact_run.predict(write_video(tmp_path / "a.mp4", create_frames(20)), out=output_directory)
    assert len(live_counts) == 20
    assert max(live_counts) <= 5


def test_next_frame_is_decoded_during_prediction(exact_run, tmp_path, output_directory, monkeypatch):
    second_frame_decoded = threading.Event()
    read_frames = video.read_frames
    call_pipeline = Pipeline.__call__

    def signal_frames(*arguments):
        for frame in read_frames(*arguments):
            if frame.index == 1:
                second_frame_decoded.set()
            yield frame

    def wait_and_call(*arguments, **options):
        assert second_frame_decoded.wait(60)
        return call_pipeline(*arguments, **options)

    monkeypatch.setattr(video, "read_frames", signal_frames)
    monkeypatch.setattr(Pipeline, "__call__", wait_and_call)
    path = write_video(tmp_path / "a.mp4", np.full((2, 32, 40, 3), SOIL, np.uint8))
    assert exact_run.predict(path, out=output_directory).loc[0, "frames"] == 2
