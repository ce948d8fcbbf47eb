from collections import Counter

import pytest

import weedbench
from tests.zoo.datasets.loading import (
    PEANUT_PIXEL_COUNTS,
    count_mask_pixels,
)


@pytest.mark.slow
def test_pixel_counts_match_reference(shared):
    dataset = weedbench.create("dataset", "peanut", root=shared / "data/peanut")
    assert count_mask_pixels(dataset) == PEANUT_PIXEL_COUNTS


def write_empty_pairs(root, numbers):
    for directory, suffix in (("images", "jpg"), ("labels", "png")):
        (root / directory).mkdir()
        for number in numbers:
            (root / directory / f"{number:04}.{suffix}").touch()
    return root


def test_complete_dataset_has_the_stored_split(tmp_path):
    samples = weedbench.create("dataset", "peanut", root=write_empty_pairs(tmp_path, range(1, 401))).samples()
    assert Counter(sample.split for sample in samples) == {"train": 313, "val": 24, "test": 63}
    groups = {int(sample.id): sample.group for sample in samples}
    overlapping_pairs = [(28, 29), (53, 61), (55, 65), (160, 200), (227, 230), (364, 369)]
    assert all(groups[first] == groups[second] for first, second in overlapping_pairs)


def test_subset_has_no_predefined_split(tmp_path):
    samples = weedbench.create("dataset", "peanut", root=write_empty_pairs(tmp_path, range(1, 401, 8))).samples()
    assert {sample.split for sample in samples} == {None}
