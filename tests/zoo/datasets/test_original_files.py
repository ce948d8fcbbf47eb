"""The named loaders on original files, against counts that were made without weedbench."""

from collections import Counter

import numpy as np
import pytest

import weedbench
from tests.zoo.datasets.loading import count_mask_pixels

pytestmark = pytest.mark.slow


def test_phenobench_pixel_counts_match_reference(shared):
    dataset = weedbench.create("dataset", "phenobench", root=shared / "data/phenobench")
    assert count_mask_pixels(dataset) == [4_124_690, 51_577 + 9_312, 8_692 + 33]


def test_phenobench_tiles_of_one_image_share_group(shared):
    dataset = weedbench.create("dataset", "phenobench", root=shared / "data/phenobench")
    assert list(Counter(sample.group for sample in dataset.samples()).values()) == [2, 2]


@pytest.mark.parametrize(
    ("soil", "expected"), [(False, {"crop": 30, "weed": 60}), (True, {"crop": 30, "weed": 60, "soil": 30})]
)
def test_soybean_class_counts_match_reference(soil, expected, shared):
    dataset = weedbench.create("dataset", "soybean", root=shared / "data/soybean_segments", soil=soil)
    assert Counter(dataset.classes[sample.label] for sample in dataset.samples()) == expected
    assert dataset.get_all_problems() == []


def test_uav_sorghum_test_image_matches_reference(shared):
    dataset = weedbench.create("dataset", "uav-sorghum", root=shared / "data/uav_sorghum_blurred")
    (sample,) = [sample for sample in dataset.samples() if sample.split == "test"]
    assert sample.image.shape == (3648, 5472, 3)
    assert np.bincount(sample.mask.ravel()).tolist() == [19_162_506, 587_364, 211_986]


def test_rice_pixel_counts_match_reference(shared):
    dataset = weedbench.create("dataset", "rice", root=shared / "data/rice_masks")
    counts = sum(np.bincount(sample.mask.ravel(), minlength=256) for sample in dataset.entries)
    assert counts[[0, 1, 2, weedbench.IGNORE]].tolist() == [32_306_941, 5_119_212, 1_853_716, 2_745_091]
