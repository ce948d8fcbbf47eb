import numpy as np
import pytest
from PIL import Image

from tests.support import files
from tests.zoo.datasets.loading import load_directory


def list_problems(root):
    return load_directory(root, format="photos").get_all_problems()


def test_augmentations_of_one_source_share_split(tmp_path):
    for index in range(36):
        files.write_random_image(tmp_path / f"train/plot{index // 3}_jpg.rf.{index:032x}.png")
    files.write_random_image(tmp_path / "test/other.png")
    dataset = load_directory(tmp_path, format="photos")
    train, val = ({sample.id.partition(".")[0] for sample in dataset.samples(split)} for split in ("train", "val"))
    assert val
    assert not train & val


@pytest.mark.parametrize(("name", "expected"), [("image_jpg", []), ("IMG_0001_jpg", [False])])
def test_different_images_with_one_source_name_are_no_leak(tmp_path, name, expected):
    for path in (f"train/{name}.rf.0a.png", f"test/{name}.rf.0b.png", "train/other_jpg.rf.0c.png"):
        files.write_random_image(tmp_path / path)
    assert [problem.fatal for problem in list_problems(tmp_path)] == expected


def test_noisy_augmentation_across_splits_is_a_leak(tmp_path):
    rng = np.random.default_rng(0)
    image = np.asarray(Image.fromarray(rng.integers(0, 256, (12, 12, 3), np.uint8)).resize((128, 128)))
    files.write_image(tmp_path / "train/image_jpg.rf.0a.png", image)
    files.write_image(tmp_path / "test/image_jpg.rf.0b.png", np.where(rng.random((128, 128, 1)) < 0.05, 0, image))
    (problem,) = list_problems(tmp_path)
    assert problem.cause.startswith("leak")


def test_blank_tiles_do_not_merge_groups(tmp_path):
    for index in range(6):
        files.write_random_image(tmp_path / f"flight{index}/tile0.png")
        files.write_image(tmp_path / f"flight{index}/tile1.png", np.zeros((30, 40, 3), np.uint8))
    assert all(load_directory(tmp_path, format="photos", group="folder").get_splits().values())
