import numpy as np
import pytest
from numpy.testing import assert_array_equal

import weedbench
from tests.support import files
from tests.zoo.datasets.loading import (
    BLACK,
    EXPECTED_MASK,
    GREEN,
    RED,
    load_valid_dataset,
)

RECORDING = "bonirob_2016-05-23-10-37-10_0"
UNKNOWN_COLOR = (9, 200, 9)


def write_crop_weed_release(root, mask_directory="colorCleaned", values=(BLACK, GREEN, RED), dtype=np.uint8):
    """Write masks for frames 200 and 201, and images for frame 200 only."""
    directory = root / "CKA_160523"
    prefix = "bonirob_2016-05-23-10-47-22_2_frame"
    for band in ("rgb", "nir"):
        files.write_random_image(directory / f"images/{band}/{prefix}200.png")
    for frame_number in (200, 201):
        mask = directory / f"annotations/dlp/{mask_directory}/{prefix}{frame_number}.png"
        files.write_mask(mask, values, dtype=dtype)


def write_multiclass_release(root, weed_color=(0, 0, 255)):
    """Write one frame, and return its image file."""
    mask = root / f"ijrr_annotations_160523/{RECORDING}_frame23_GroundTruth_color.png"
    files.write_mask(mask, [BLACK, RED, weed_color])
    return files.write_random_image(root / RECORDING / "camera/jai/rgb/rgb_00023.png")


@pytest.mark.parametrize(
    ("mask_directory", "values", "dtype"),
    [("colorCleaned", [BLACK, GREEN, RED], np.uint8), ("iMapCleaned", [0, 10000, 20100], np.uint16)],
)
def test_crop_weed_release_decodes_masks(mask_directory, values, dtype, tmp_path):
    write_crop_weed_release(tmp_path, mask_directory, values, dtype)
    (sample,) = load_valid_dataset("bonirob", tmp_path).samples()
    assert_array_equal(sample.mask, EXPECTED_MASK)


def test_crop_weed_release_groups_by_recording(tmp_path):
    write_crop_weed_release(tmp_path)
    (sample,) = load_valid_dataset("bonirob", tmp_path).samples()
    assert sample.group == "2016-05-23-10-47-22"


def test_crop_weed_release_warns_about_orphan_mask(tmp_path):
    write_crop_weed_release(tmp_path)
    (problem,) = load_valid_dataset("bonirob", tmp_path).problems
    assert "frame201.png: orphan" in str(problem)


def test_multiclass_release_decodes_red_as_crop(tmp_path):
    write_multiclass_release(tmp_path)
    (sample,) = load_valid_dataset("bonirob", tmp_path).samples()
    assert_array_equal(sample.mask, EXPECTED_MASK)


def test_multiclass_release_ignores_images_of_other_recordings(tmp_path):
    image = write_multiclass_release(tmp_path)
    files.write_random_image(tmp_path / "bonirob_2016-05-23-11-00-00_0/camera/jai/rgb/rgb_00023.png")
    (sample,) = load_valid_dataset("bonirob", tmp_path).samples()
    assert_array_equal(sample.image, weedbench.read_image(image))


def test_multiclass_release_reports_unknown_color(tmp_path):
    write_multiclass_release(tmp_path, UNKNOWN_COLOR)
    assert "unknown mask value #09c809" in str(weedbench.check_data("bonirob", tmp_path).problems)


def test_other_colours_option_decodes_unknown_color_as_weed(tmp_path):
    write_multiclass_release(tmp_path, UNKNOWN_COLOR)
    (sample,) = load_valid_dataset("bonirob", tmp_path, other_colours="weed").samples()
    assert_array_equal(sample.mask, EXPECTED_MASK)


@pytest.mark.parametrize("values", [[1, 10001, 2], [97, 10002, 20000], [0, 10000, 20011], [0, 10000, 20105]])
def test_index_masks_decode_all_published_ids(values, tmp_path):
    write_crop_weed_release(tmp_path, "iMapCleaned", values, np.uint16)
    (sample,) = load_valid_dataset("bonirob", tmp_path).samples()
    assert_array_equal(sample.mask, EXPECTED_MASK)


def test_index_masks_report_unpublished_id(tmp_path):
    write_crop_weed_release(tmp_path, "iMapCleaned", [0, 10000, 20012], np.uint16)
    dataset = weedbench.create("dataset", "bonirob", root=tmp_path)
    assert "unknown mask value 20012" in str(dataset.get_all_problems())


def test_unix_time_names_are_grouped_by_day(tmp_path):
    days = {"1461247064_539602853": "CKA_160421", "1461247065_1": "CKA_160421", "1461671136_2": "CKA_160426"}
    for name, day in days.items():
        files.write_random_image(tmp_path / day / f"images/rgb/{name}.png")
        files.write_mask(tmp_path / day / f"annotations/dlp/colorCleaned/{name}.png", [BLACK, GREEN, RED])
    assert {sample.id: sample.group for sample in load_valid_dataset("bonirob", tmp_path).samples()} == days
