import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.support import files
from tests.zoo.datasets.loading import (
    EXPECTED_MASK,
    load_valid_dataset,
)


@pytest.fixture
def dataset(tmp_path):
    for split, values in {"train": [0, 1, 2], "val": [0, 3, 4]}.items():
        files.write_random_image(tmp_path / f"{split}/images/{split}.png")
        files.write_mask(tmp_path / f"{split}/semantics/{split}.png", values, dtype=np.uint16)
    files.write_random_image(tmp_path / "test/images/unlabeled.png")
    return load_valid_dataset("phenobench", tmp_path)


def test_validation_directory_is_test_split(dataset):
    assert [sample.id for sample in dataset.samples("test")] == ["val"]


def test_partially_visible_plants_map_to_their_class(dataset):
    assert_array_equal(dataset.samples("test")[0].mask, EXPECTED_MASK)
