from unittest.mock import Mock

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from weedbench.inference.tiling import TileBatcher, blend_tiles, split_axis, split_tiles


@st.composite
def draw_tiling(draw):
    """Draw a size multiple, a maximum tile size, and the tiling of an axis with them."""
    multiple = draw(st.sampled_from([1, 4, 16, 32]))
    max_tile_size = 32 * draw(st.integers(2, 16))
    length = multiple * draw(st.integers(1, 3000 // multiple))
    return multiple, max_tile_size, split_axis(length, max_tile_size, max_tile_size // 4, multiple)


@given(draw_tiling())
def test_blend_weights_sum_to_one_at_every_pixel(tiling):
    *_, axis = tiling
    total = torch.zeros(axis.length)
    for start, weights in zip(axis.starts, axis.compute_blend_weights(), strict=True):
        total[start : start + axis.tile_size] += weights
    torch.testing.assert_close(total, torch.ones(axis.length))


@given(draw_tiling())
def test_tiles_are_aligned_to_size_multiple(tiling):
    multiple, _, axis = tiling
    assert all(value % multiple == 0 for value in (axis.tile_size, *axis.starts))


@given(draw_tiling())
def test_tiles_do_not_exceed_maximum_size(tiling):
    _, max_tile_size, axis = tiling
    assert axis.tile_size <= max_tile_size


@pytest.mark.slow
@given(st.integers(1, 200), st.integers(1, 200), st.integers(0, 5 * 64**2))
@torch.no_grad()
def test_tiled_convolution_equals_untiled_convolution(height, width, batch_pixels):
    conv = nn.Conv2d(1, 2, 5, padding=2)
    image = torch.rand(1, 1, height, width)
    rows = split_axis(height, 64, 16, 1)
    columns = split_axis(width, 64, 16, 1)
    tiles = split_tiles(image, rows, columns)
    outputs = TileBatcher(batch_pixels).predict_tiles(lambda batch: conv(batch).split(1), tiles)
    strips = blend_tiles(outputs, rows, columns, "cpu")
    torch.testing.assert_close(torch.cat(list(strips), 2), conv(image))


def test_batches_shrink_until_they_fit_the_memory():
    batch_sizes = []

    def predict_batch(batch):
        if len(batch) > 3:
            raise torch.OutOfMemoryError
        batch_sizes.append(len(batch))
        return batch.flatten().tolist()

    tiles = torch.arange(9.0).view(9, 1, 1, 1).split(1)
    assert list(TileBatcher(100).predict_tiles(predict_batch, tiles)) == list(range(9))
    assert batch_sizes == [2, 2, 2, 2, 1]


def test_single_tile_that_exceeds_the_memory_raises():
    predict_batch = Mock(side_effect=torch.OutOfMemoryError)
    with pytest.raises(torch.OutOfMemoryError):
        list(TileBatcher(100).predict_tiles(predict_batch, torch.zeros(2, 1, 1, 1).split(1)))


def test_progress_is_reported_once_per_batch(monkeypatch):
    set_progress_note = Mock()
    monkeypatch.setattr("weedbench.inference.tiling.set_progress_note", set_progress_note)
    list(TileBatcher(2).predict_tiles(list, torch.zeros(7, 1, 1, 1).split(1)))
    assert set_progress_note.call_count == 4


def test_different_tile_outputs_blend_without_discontinuity():
    rows = split_axis(8, 512, 32, 1)
    columns = split_axis(900, 512, 32, 1)
    outputs = (torch.full((1, 1, 8, columns.tile_size), value) for value in (0.0, 1.0))
    (strip,) = blend_tiles(outputs, rows, columns, "cpu")
    row = strip[0, 0, 0]
    assert (row[0], row[-1]) == (0, 1)
    assert row.diff().abs().max() <= 1 / 16
