import pytest
from numpy.testing import assert_array_equal

import weedbench
from tests.support import files
from tests.zoo.datasets.loading import EXPECTED_MASK, load_valid_dataset


@pytest.fixture
def root(tmp_path):
    """Write tiles 1, 8 and 9. Tile 9 has the unlabeled value 0 instead of a weed."""
    for tile_number, weed_value in {1: 3, 8: 3, 9: 0}.items():
        files.write_random_image(tmp_path / f"image/image_{tile_number}.jpg")
        files.write_mask(tmp_path / f"PixelLabelData/Label_{tile_number}.png", [2, 1, weed_value])
    return tmp_path


def test_mask_values_map_to_classes(root):
    assert_array_equal(load_valid_dataset("rice", root).samples()[0].mask, EXPECTED_MASK)


def test_eight_consecutive_tiles_share_group(root):
    first, eighth, ninth = load_valid_dataset("rice", root).samples()
    assert first.group == eighth.group != ninth.group


def test_unlabeled_value_is_ignored_by_default(root):
    assert load_valid_dataset("rice", root).samples()[2].mask[20, 30] == weedbench.IGNORE


def test_unlabelled_option_assigns_class(root):
    assert load_valid_dataset("rice", root, unlabelled="rice").samples()[2].mask[20, 30] == 1
