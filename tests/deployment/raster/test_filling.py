import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from weedbench.deployment.raster.filling import BorderFilling


@given(seed=st.integers(0, 2**32), height=st.integers(1, 800), width=st.integers(1, 800))
def test_filling_equals_flood_fill_of_whole_raster(seed, height, width):
    squares = np.random.default_rng(seed).random((25, 25)) < 0.58  # near the percolation threshold: long detours
    is_black = squares.repeat(32, 0).repeat(32, 1)[:height, :width]
    expected = ~ndimage.binary_fill_holes(~is_black)
    filling = BorderFilling(height, width, is_black.__getitem__)
    region = slice(height // 3, height), slice(width // 4, width)
    assert np.array_equal(filling.read_region(region), expected[region])


def test_interior_tiles_are_not_read():
    regions = []

    def read_black(region):
        regions.append(region)
        return np.zeros((256, 256), bool)

    BorderFilling(2560, 2560, read_black)
    assert len(regions) == 10 * 10 - 8 * 8
