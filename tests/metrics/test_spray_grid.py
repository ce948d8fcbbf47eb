import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from weedbench import IGNORE, SprayGrid, WeedbenchError


def create_grid(mask, cell_size, **options):
    grid = SprayGrid(np.shape(mask), 2, cell_size, **options)
    grid.add_window(np.array(mask, np.uint8))
    return grid


def test_pixel_belongs_to_cell_that_contains_its_center():
    # The cell edges are at 2.4 and 4.8, and the pixel centers at 0.5, 1.5, ... 5.5.
    grid = create_grid([[0, 1, 1, 1, IGNORE, 0]], 2.4)
    assert grid.counts.tolist() == [[[1, 1], [0, 2], [1, 0]]]


def test_cells_are_square_where_pixels_are_not():
    grid = create_grid(np.zeros((4, 4)), 0.2, pixel_size=(0.1, 0.05))
    assert grid.counts[..., 0].tolist() == [[8], [8]]


@given(st.floats(1, 15), st.integers(1, 12), st.integers(1, 16))
def test_windows_add_up_to_whole_mask(cell_size, top, left):
    mask = np.random.default_rng(0).choice(np.uint8([0, 1, IGNORE]), (13, 17))
    grid = SprayGrid(mask.shape, 2, cell_size)
    grid.add_window(mask[top:, left:], top, left)
    grid.add_window(mask[top:, :left], top, 0)
    grid.add_window(mask[:top])
    assert np.array_equal(grid.counts, create_grid(mask, cell_size).counts)
    assert grid.counts.sum() == (mask != IGNORE).sum()


def test_threshold_is_fraction_of_counted_pixels():
    grid = create_grid([[1, 0, 1, 0, 0, 0], [0, 0, IGNORE, IGNORE, 0, 0]], 2)
    assert grid.select_cells([1]).tolist() == [[True, True, False]]
    assert grid.select_cells([1], threshold=0.25).tolist() == [[False, True, False]]


# The gap to the center cell is 0 for 3 x 3 cells, 0.1 for 12 more, and 0.141 for the 4 corners of 5 x 5.
@pytest.mark.parametrize(("margin", "cell_count"), [(0, 1), (0.01, 9), (0.1, 9), (0.11, 21), (0.15, 25)])
def test_margin_adds_cells_within_distance(margin, cell_count):
    grid = create_grid(np.pad([[1]], 3), 0.1, pixel_size=(0.1, 0.1))
    assert grid.select_cells([1], margin=margin).sum() == cell_count


def test_margin_skips_cells_without_data():
    assert create_grid([[0, 1, IGNORE]], 1).select_cells([1], margin=1).tolist() == [[True, True, False]]


def test_margin_adds_nothing_without_weeds():
    assert not create_grid([[0, 0]], 1).select_cells([1], margin=5).any()


@pytest.mark.parametrize(("cell_size", "message"), [(0.5, "at least"), (float("nan"), "at least"), (1, "limit")])
def test_grid_rejects_invalid_cell_size(cell_size, message):
    with pytest.raises(WeedbenchError, match=message):
        SprayGrid((10_000, 10_000), 2, cell_size)
