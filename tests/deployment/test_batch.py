"""Failures of single images, and resuming."""

import numpy as np
import pytest

import weedbench
from tests.deployment.helpers import WEED, write_field_image
from tests.support import files
from weedbench.deployment.pipeline import Pipeline

pytestmark = pytest.mark.slow


@pytest.fixture
def predict(exact_run, image_directory, output_directory):
    """Return a function that predicts a directory, which starts with a.png to d.png."""
    for stem in "abcd":
        write_field_image(image_directory / f"{stem}.png")
    return lambda: exact_run.predict(image_directory, out=output_directory)


def record_pipeline_calls(monkeypatch, interrupted_call=None):
    """Return a list that receives each image passed to a pipeline. `interrupted_call` counts from 1."""
    call_pipeline = Pipeline.__call__
    images = []

    def record_call(pipeline, image, **options):
        images.append(image)
        if len(images) == interrupted_call:
            raise KeyboardInterrupt
        return call_pipeline(pipeline, image, **options)

    monkeypatch.setattr(Pipeline, "__call__", record_call)
    return images


def test_failed_images_are_reported_and_others_complete(exact_run, image_directory, output_directory):
    valid_jpeg = files.write_random_image(image_directory / "a.jpg", 200, 200)
    (image_directory / "b.jpg").write_bytes(valid_jpeg.read_bytes()[:3000])
    files.write_image(image_directory / "c.png", np.full((70, 70, 3), (0, 120, 255), np.uint8))
    files.write_text(image_directory / "d.HEIC", "unsupported format")
    (image_directory / "e.png").symlink_to("absent")
    write_field_image(image_directory / "f.png")
    with pytest.raises(weedbench.RowsFailed, match=r"4 of 6 images failed: b.jpg, c.png, d.HEIC, e.png") as raised:
        exact_run.predict(image_directory, out=output_directory)
    errors = raised.value.table.set_index("photo").error
    assert "truncated" in errors["b.jpg"]
    assert "restoration artifact" in errors["c.png"]
    assert sorted(path.name for path in (output_directory / "masks").iterdir()) == ["a.png", "f.png"]


def test_interrupted_call_lists_completed_images(predict, output_directory, monkeypatch):
    record_pipeline_calls(monkeypatch, interrupted_call=3)
    with pytest.raises(KeyboardInterrupt):
        predict()
    lines = (output_directory / "predictions.csv").read_text().splitlines()
    assert [line.partition(",")[0] for line in lines] == ["photo", "a.png", "b.png"]


def test_interrupted_call_is_resumed(predict, monkeypatch):
    calls = record_pipeline_calls(monkeypatch, interrupted_call=3)
    with pytest.raises(KeyboardInterrupt):
        predict()
    assert len(predict()) == 4
    assert len(calls) == 3 + 2


def test_only_changed_image_is_recomputed(predict, image_directory, monkeypatch):
    predict()
    calls = record_pipeline_calls(monkeypatch)
    files.write_image(image_directory / "a.png", np.full((30, 40, 3), WEED, np.uint8))
    assert predict().cover_weed[0] == 1
    assert len(calls) == 1


def test_only_image_with_missing_output_is_recomputed(predict, output_directory, monkeypatch):
    predict()
    calls = record_pipeline_calls(monkeypatch)
    (output_directory / "overlays/b.jpg").unlink()
    predict()
    assert (output_directory / "overlays/b.jpg").exists()
    assert len(calls) == 1


def test_stale_outputs_of_failed_image_are_removed(predict, image_directory, output_directory):
    predict()
    (image_directory / "a.png").write_bytes(b"")
    with pytest.raises(weedbench.RowsFailed):
        predict()
    assert not list(output_directory.glob("*/a.*"))
