import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.support import files
from tests.zoo.datasets.loading import (
    EXPECTED_MASK,
    load_valid_dataset,
)


@pytest.fixture(params=[256, 16], ids=["16 bits", "12 bits"])
def root(request, tmp_path):
    """Write one sample for each split."""
    for index, split in enumerate(("train", "val", "test")):
        sample_id = f"2023-05-25_{index:04}"
        files.write_text(tmp_path / f"splits/{split}.txt", f"{sample_id}\n")
        files.write_mask(tmp_path / f"2023-05-25/semantics/{sample_id}.png", [0, 1, 3 + index])
        for band_index, band in enumerate(("R", "G", "B", "NIR", "RE")):
            pixels = np.full((30, 40), request.param * (60 * band_index + index), np.uint16)
            files.write_image(tmp_path / f"2023-05-25/images/{sample_id}_{band}.png", pixels)
    return tmp_path


@pytest.fixture
def sample(root):
    return load_valid_dataset("weedsgalore", root).samples("test")[0]


def test_option_selects_all_five_bands(root):
    dataset = load_valid_dataset("weedsgalore", root, bands="R,G,B,RE,NIR")
    assert dataset.name == "weedsgalore:bands=red,green,blue,rededge,nir"
    assert dataset.samples("test")[0].image[0, 0].tolist() == [2, 62, 122, 242, 182]


def test_bands_are_stacked_in_rgb_order(sample):
    assert sample.image[0, 0].tolist() == [2, 62, 122]


def test_weed_species_merge_into_one_class(sample):
    assert_array_equal(sample.mask, EXPECTED_MASK)
