import pytest
from numpy.testing import assert_array_equal

import weedbench
from tests.support import files
from tests.zoo.datasets.loading import CLASS_NAMES, EXPECTED_MASK, load_directory


@pytest.mark.parametrize(
    ("image_path", "mask_path"),
    [
        ("x.JPG", "x_mask.png"),
        ("x.jpg", "x.png"),
        ("images/x.jpg", "masks/x.png"),
        ("train/img/x_img.jpg", "train/msk/x_msk.png"),
        ("images/a/x.png", "labels/a/x.png"),
        ("JPEGImages/x.jpg", "SegmentationClass/x.png"),
    ],
)
def test_mask_is_paired_with_image(image_path, mask_path, tmp_path):
    image = files.write_random_image(tmp_path / image_path)
    files.write_mask(tmp_path / mask_path, [0, 1, 2])
    (sample,) = load_directory(tmp_path, classes=CLASS_NAMES).samples()
    assert_array_equal(sample.mask, EXPECTED_MASK)
    assert_array_equal(sample.image, weedbench.read_image(image))


@pytest.mark.parametrize(
    ("sharp_path", "blurred_path"),
    [("sharp/x.png", "blurred/x.png"), ("target/x.png", "input/x.png"), ("x_sharp.png", "x_blur.png")],
)
def test_blurred_image_is_paired_with_sharp_image(sharp_path, blurred_path, tmp_path):
    files.write_random_image(tmp_path / sharp_path)
    blurred_image = files.write_random_image(tmp_path / blurred_path)
    (sample,) = load_directory(tmp_path).samples()
    assert_array_equal(sample.twin.image, weedbench.read_image(blurred_image))


@pytest.fixture
def repeated_stem_dataset(tmp_path):
    for directory, values in {"train/a": [0, 1, 1], "train/b": [0, 2, 2], "valid/a": [0, 0, 0]}.items():
        files.write_random_image(tmp_path / "captures" / directory / "1.png")
        files.write_mask(tmp_path / "reference" / directory / "1.png", values)
    return load_directory(tmp_path, classes=CLASS_NAMES, images="captures", labels="reference")


def test_repeated_stem_is_paired_by_directory(repeated_stem_dataset):
    assert [sample.mask.max() for sample in repeated_stem_dataset.samples()] == [1, 2, 0]


def test_validation_directory_is_test_split_when_there_is_no_other(repeated_stem_dataset):
    assert [sample.id for sample in repeated_stem_dataset.samples("test")] == ["captures/valid/a/1"]
