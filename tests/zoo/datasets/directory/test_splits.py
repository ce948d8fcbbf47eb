import re
import shutil

import pytest

from tests.support import files
from tests.zoo.datasets.loading import load_directory
from weedbench import WeedbenchError

SPLITS = ("train", "val", "test")
GROUP_PATTERN = r"flight\d+"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Write 50 crop and 10 weed images from 15 flights, and 5 duplicates of one image from 5 more flights."""
    root = tmp_path_factory.mktemp("dataset")
    for index in range(60):
        class_name = "Weed" if index % 6 == 0 else "Crop"
        files.write_random_image(root / class_name / f"flight{index // 4}_{index}.png", 12, 12)
    for index in range(5):
        shutil.copy(root / "Crop/flight0_1.png", root / f"Crop/flight{20 + index}_duplicate.png")
    return root


def load_split_by_id(root, **options):
    dataset = load_directory(root, **options)
    return {sample.id: split for split in SPLITS for sample in dataset.samples(split)}


def test_random_split_includes_every_sample(root):
    assert len(load_split_by_id(root)) == 65


def test_random_split_is_deterministic(root):
    assert load_split_by_id(root) == load_split_by_id(root)


def test_random_split_depends_on_seed(root):
    assert load_split_by_id(root) != load_split_by_id(root, seed=1)


def test_duplicates_share_split(root):
    split_by_id = load_split_by_id(root)
    duplicate_splits = {split for sample_id, split in split_by_id.items() if sample_id.endswith("duplicate")}
    assert duplicate_splits == {split_by_id["Crop/flight0_1"]}


def test_group_members_share_split(root):
    split_by_id = load_split_by_id(root, group=GROUP_PATTERN)
    flight_splits = {(re.search(GROUP_PATTERN, sample_id)[0], split) for sample_id, split in split_by_id.items()}
    assert len(flight_splits) == 20


def test_split_file_restores_split(root, tmp_path):
    expected = load_split_by_id(root, group=GROUP_PATTERN)
    content = {split: [sample_id for sample_id in expected if expected[sample_id] == split] for split in SPLITS}
    assert load_split_by_id(root, split_file=files.write_text(tmp_path / "split.json", content)) == expected


def load_with_split_file(directory, sample_ids, **content):
    for sample_id in sample_ids:
        files.write_random_image(directory / "data" / f"{sample_id}.png")
    split_file = files.write_text(directory / "split.json", content)
    return load_directory(directory / "data", format="photos", split_file=split_file)


@pytest.mark.parametrize("header", [{"format": 1}, {"format": 2, "draw": {"seed": 0}}])
def test_split_file_follows_moved_images(tmp_path, header):
    stored = {"train": ["old/crop/a"], "val": ["old/crop/b"], "test": ["old/weed/a", "old/crop/c"]}
    expected = {"new/crop/a": "train", "new/crop/b": "val", "new/weed/a": "test", "new/weed/c": "test", "d": "train"}
    dataset = load_with_split_file(tmp_path, expected, **header, **stored)
    assert {sample.id: sample.split for sample in dataset.samples()} == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"train": ["x"], "val": ["y"], "test": ["z"]}, "matches only 0 of 3 images"),
        ({"train": ["a"], "val": ["b"], "test": ["z"]}, "1 of 1 test images are missing"),
        ({"train": ["x/a"], "val": ["b"], "test": ["y/a", "c"]}, "'a' could be 'x/a' .train. or 'y/a' .test."),
        ({"train": [["a"]], "val": [], "test": []}, "only strings"),
        ({"format": 3}, "newer version"),
    ],
)
def test_unusable_split_file_is_rejected(tmp_path, content, message):
    with pytest.raises(WeedbenchError, match=message):
        load_with_split_file(tmp_path, "abc", **content).samples()


def test_split_file_warns_of_missing_test_image(tmp_path):
    (problem,) = load_with_split_file(tmp_path, "abcd", train=["a"], val=["b"], test=["c", "z"]).get_all_problems()
    assert not problem.fatal
    assert "'z'" in problem.cause


def test_list_files_assign_splits(tmp_path):
    for stem in "abc":
        files.write_random_image(tmp_path / f"JPEGImages/{stem}.jpg")
    for list_name, content in {"train": "a", "val": "/missing/b.jpg", "trainval": "a\nb", "test": "c"}.items():
        files.write_text(tmp_path / f"ImageSets/Main/{list_name}.txt", content)
    assert [sample.split for sample in load_directory(tmp_path).samples()] == ["train", "val", "test"]


def test_yolo_config_assigns_splits(tmp_path):
    for directory in ("may", "june"):
        files.write_random_image(tmp_path / directory / "a.jpg")
    files.write_text(tmp_path / "data.yaml", "train: /missing/may\nval: ..\\june")
    samples = load_directory(tmp_path, format="photos").samples()
    assert {sample.id: sample.split for sample in samples} == {"may/a": "train", "june/a": "val"}
