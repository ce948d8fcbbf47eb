import numpy as np
import pytest

from tests.support import files
from tests.zoo.datasets.loading import (
    load_valid_dataset,
)


@pytest.fixture
def root(tmp_path):
    for directory_name in ("broadleaf", "grass", "soil", "soybean"):
        for index in range(10):
            files.write_random_image(tmp_path / f"dataset/{directory_name}/{index}.tif", 12, 14)
    return tmp_path


def test_grass_and_broadleaf_merge_into_weed(root):
    dataset = load_valid_dataset("soybean", root)
    assert dataset.classes == ["crop", "weed"]
    assert np.bincount([sample.label for sample in dataset.samples()]).tolist() == [10, 20]


def test_split_fractions_are_60_10_30(root):
    assert load_valid_dataset("soybean", root).split_fractions == (0.6, 0.1, 0.3)


def test_soil_option_adds_soil_segments(root):
    assert len(load_valid_dataset("soybean", root, soil=True).samples()) == 40
