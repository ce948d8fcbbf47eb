"""`data check` on datasets that the `folder` component reads."""

import pytest
from PIL import Image

import weedbench
from tests.support import files
from tests.zoo.datasets.loading import PEANUT_PIXEL_COUNTS
from weedbench import WeedbenchError


@pytest.fixture
def invalid_dataset(tmp_path):
    """Write a dataset with six errors, and return its TOML file."""
    root = tmp_path / "field"
    for stem in ("truncated", "small", "unknown", "valid", "no_mask_file"):
        files.write_random_image(root / f"train/images/{stem}.jpg", 64, 48)
    for stem in ("truncated", "valid", "no_image_file"):
        files.write_mask(root / f"train/masks/{stem}.png", [0, 1, 2], 64, 48)
    files.write_mask(root / "train/masks/small.png", [0, 1, 2], 40, 48)
    files.write_mask(root / "train/masks/unknown.png", [0, 1, 7], 64, 48)
    truncated_image = root / "train/images/truncated.jpg"
    truncated_image.write_bytes(truncated_image.read_bytes()[:900])
    with Image.open(root / "train/images/valid.jpg") as image:
        files.write_image(root / "test/images/duplicate.jpg", image.rotate(180), quality=95)
    files.write_mask(root / "test/masks/duplicate.png", [0, 1, 2], 64, 48)
    return files.write_text(tmp_path / "field.toml", 'root = "field"\nclasses = ["soil", "crop", "weed"]')


def test_check_lists_every_problem(invalid_dataset, tmp_path, cli):
    output = cli("data", "check", invalid_dataset, "--out", tmp_path, status=1)
    expected_messages = [
        "truncated.jpg: damaged",
        "small.png: size mismatch",
        "unknown.png: unknown mask value 7",
        "no_mask_file.jpg: orphan",
        "no_image_file.png: orphan",
        ": leak",
        "6 errors",
    ]
    assert [message for message in expected_messages if message not in output] == []


def test_check_writes_image_grid_despite_errors(invalid_dataset, tmp_path, cli):
    cli("data", "check", invalid_dataset, "--out", tmp_path, status=1)
    assert (tmp_path / "field-check.png").exists()


def test_check_does_not_modify_dataset(invalid_dataset, tmp_path, cli):
    expected = files.snapshot_directory(tmp_path / "field")
    cli("data", "check", invalid_dataset, "--out", tmp_path, status=1)
    assert files.snapshot_directory(tmp_path / "field") == expected


@pytest.mark.slow
def test_run_rejects_invalid_dataset(invalid_dataset, tmp_path):
    with pytest.raises(WeedbenchError, match="6 problems"):
        weedbench.run(seg="unet", data=invalid_dataset, out=tmp_path / "out")


@pytest.mark.slow
def test_real_color_masks_pass_check(shared, tmp_path):
    class_lines = '"0,0,0" = "soil"\n"#00FF00" = "peanut"\n"(255, 0, 0)" = "weed"'
    content = f"root = '{shared / 'data/peanut'}'\n[classes]\n{class_lines}"
    report = weedbench.check_data(files.write_text(tmp_path / "peanut.toml", content))
    assert report.passed, report.problems
    assert [row["pixels"] for row in report.classes] == PEANUT_PIXEL_COUNTS


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "column", "expected_counts"),
    [
        ("growingsoy_coco", "boxes", [0, 85, 80, 1312]),
        ("sesame_weed_yolo", "boxes", [304, 117]),
        ("plant_seedlings", "test", [30, 30, 30, 30]),
    ],
)
def test_real_directory_passes_check(name, column, expected_counts, shared):
    report = weedbench.check_data(shared / "data" / name)
    assert report.passed, report.problems
    assert [row[column] for row in report.classes] == expected_counts
