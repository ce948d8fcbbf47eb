import pytest

import weedbench
from tests.support import files
from tests.zoo.datasets.loading import load_directory
from weedbench import WeedbenchError


def write_images(root, directories):
    for directory in directories:
        files.write_random_image(root / directory / "x.jpg")
    return root


@pytest.mark.parametrize(
    "directories",
    [
        ["flight1", "flight2"],
        ["2023-05-01", "2023-06-12"],
        ["data/20230501_north", "data/12.06.2023"],
        ["DCIM/100MEDIA", "DCIM/101MEDIA"],
        ["field_a/day1", "field_b/day2"],
        ["train_images", "test_images"],
        ["train", "holdout"],
        ["seg_train", "seg_test"],
    ],
)
def test_scene_and_split_directories_are_not_classes(directories, tmp_path):
    dataset = load_directory(write_images(tmp_path, directories))
    assert dataset.classes == []
    assert len(dataset.samples()) == 2


@pytest.mark.parametrize(
    ("directories", "expected_classes"),
    [
        (["crop/flight1", "weed/flight1", "weed/flight2"], ["crop", "weed"]),
        (["2023-05-01/crop", "2023-06-12/weed"], ["crop", "weed"]),
        (["archive/archive/crop/images", "archive/archive/weed/images"], ["crop", "weed"]),
        (["0", "1"], ["0", "1"]),
        (["field_bindweed", "field pansy"], ["field pansy", "field_bindweed"]),
        (["other", "target"], ["other", "target"]),
    ],
)
def test_class_directories_are_recognized(directories, expected_classes, tmp_path):
    dataset = load_directory(write_images(tmp_path, directories))
    assert dataset.classes == expected_classes
    assert dataset.problems == []


def test_format_setting_reads_dates_as_classes(tmp_path):
    dates = ["2023-05-01", "2023-06-12"]
    assert load_directory(write_images(tmp_path, dates), format="classes").classes == dates


def test_directories_that_no_splits_share_are_ambiguous(tmp_path):
    write_images(tmp_path, ["train/bonn", "train/ulm", "test/kiel"])
    with pytest.raises(WeedbenchError, match='format = "photos" if they are scenes'):
        load_directory(tmp_path).samples()


def test_unlabeled_test_directory_can_be_skipped(tmp_path):
    dataset = load_directory(write_images(tmp_path, ["train/crop", "train/weed", "test"]), unlabelled="skip")
    assert [sample.label for sample in dataset.samples()] == [0, 1]


def test_directories_of_paired_images_are_not_classes(tmp_path):
    image = weedbench.read_image(files.write_random_image(tmp_path / "trainA/x.png"))
    files.write_image(tmp_path / "trainB/x.png", image // 2)
    with pytest.raises(WeedbenchError, match="shows the same scene"):
        load_directory(tmp_path).samples()
    (sample,) = load_directory(tmp_path, images="trainA", blurred="trainB").samples()
    assert sample.twin.image_source.file == tmp_path / "trainB/x.png"


def test_outer_directory_is_not_a_class(tmp_path):
    write_images(tmp_path, ["data", "data/crop", "data/weed"])
    with pytest.raises(WeedbenchError, match="not in a class directory"):
        load_directory(tmp_path).samples()
    assert load_directory(tmp_path, unlabelled="skip").classes == ["crop", "weed"]
