import pytest

from tests.support import files
from tests.zoo.datasets.loading import load_valid_dataset


def write_dataset(root, image_directories, mask_directory):
    for split, stem in (("train", "002_image"), ("train", "002_image_2"), ("val", "image_2"), ("test", "003_image")):
        for directory_name in image_directories:
            files.write_random_image(root / split / directory_name / f"{stem}.png")
        files.write_mask(root / split / mask_directory / f"{stem}.png", [0, 255, 128])


@pytest.fixture
def paired_dataset(tmp_path):
    write_dataset(tmp_path / "CWFID", ["input", "target"], "label")
    return load_valid_dataset("wranet-prepared", tmp_path)


def test_augmentations_share_group_with_source_image(paired_dataset):
    assert [sample.group for sample in paired_dataset.samples()] == ["002_image", "002_image", "image_2", "003_image"]


def test_mask_value_255_is_crop(paired_dataset):
    (sample,) = paired_dataset.samples("test")
    assert paired_dataset.classes[sample.mask[3, 5]] == "crop"


def test_input_directory_holds_blurred_images(paired_dataset):
    (sample,) = paired_dataset.samples("test")
    assert sample.twin.image_source.file.parent.name == "input"


def test_layout_without_label_directory_has_no_pairs(tmp_path):
    write_dataset(tmp_path, ["input"], "target")
    (sample,) = load_valid_dataset("wranet-prepared", tmp_path).samples("test")
    assert sample.twin is None
