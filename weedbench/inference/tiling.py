"""Tiled inference with overlap blending."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import torch
from torch import Tensor

from weedbench.utils.progress import set_progress_note


@dataclass(frozen=True)
class AxisTiling:
    """Equally sized tiles along one image axis.

    Attributes:
        length: The length of the axis in pixels.
        tile_size: The length of each tile.
        starts: The offset of each tile, in ascending order.
    """

    length: int
    tile_size: int
    starts: list[int]

    def compute_blend_weights(self) -> Tensor:
        """Return tiles x pixels weights that sum to 1 at each position of the axis.

        The outer quarter of an overlap lacks context, so its weight is 0.
        """
        weights = torch.ones(len(self.starts), self.tile_size)
        for index in range(len(self.starts) - 1):
            overlap = self.starts[index] + self.tile_size - self.starts[index + 1]
            ramp = (2 * (torch.arange(overlap) + 0.5) / overlap - 0.5).clamp(0, 1)
            weights[index, self.tile_size - overlap :] *= 1 - ramp
            weights[index + 1, :overlap] *= ramp
        total = torch.zeros(self.length)
        for start, weight in zip(self.starts, weights, strict=True):
            total[start : start + self.tile_size] += weight
        return weights / torch.stack([total[start : start + self.tile_size] for start in self.starts])


def split_axis(length: int, max_tile_size: int, overlap: int, multiple: int) -> AxisTiling:
    """Cover `length` with the minimum number of tiles.

    Offsets and sizes are multiples of `multiple`, so that strided layers sample the same pixels in every tile.
    """
    length_units = length // multiple
    overlap_units = math.ceil(overlap / multiple)
    max_tile_units = max(math.ceil(max_tile_size / multiple), 2 * overlap_units)
    if length_units <= max_tile_units:
        return AxisTiling(length, length, [0])
    tile_count = math.ceil((length_units - overlap_units) / (max_tile_units - overlap_units))
    tile_units = math.ceil((length_units + (tile_count - 1) * overlap_units) / tile_count)
    starts = [index * (length_units - tile_units) // (tile_count - 1) * multiple for index in range(tile_count)]
    return AxisTiling(length, tile_units * multiple, starts)


def split_tiles(image: Tensor, rows: AxisTiling, columns: AxisTiling) -> list[Tensor]:
    """Return views of the tiles of a 1 x C x H x W image, in row-major order."""
    corners = product(rows.starts, columns.starts)
    return [image[..., top : top + rows.tile_size, left : left + columns.tile_size] for top, left in corners]


@dataclass
class TileBatcher:
    """Groups tiles into batches of at most `max_pixels`, which is lowered whenever the device runs out of memory."""

    max_pixels: int

    def predict_tiles(self, predict_batch: Callable[[Tensor], Iterable[Any]], tiles: Sequence[Tensor]) -> Iterator[Any]:
        """Yield the output of each of the equally sized `tiles`."""
        tile_pixels = math.prod(tiles[0].shape[2:])
        start = 0
        while start < len(tiles):
            if len(tiles) > 1:
                set_progress_note(f"tile {start + 1} of {len(tiles)}")
            batch = tiles[start : start + max(self.max_pixels // tile_pixels, 1)]
            try:
                outputs = predict_batch(torch.cat(list(batch)) if len(batch) > 1 else batch[0])
            except torch.OutOfMemoryError:
                if len(batch) == 1:
                    raise
                self.max_pixels = len(batch) // 2 * tile_pixels
            else:
                yield from outputs
                start += len(batch)


def blend_tiles(outputs: Iterator[Tensor], rows: AxisTiling, columns: AxisTiling, device: str) -> Iterator[Tensor]:
    """Blend the 1 x C x H x W `outputs` of the tiles in row-major order, and yield the result in row strips."""
    if len(rows.starts) == len(columns.starts) == 1:
        yield next(outputs)
        return
    row_weights = rows.compute_blend_weights().to(device)
    column_weights = columns.compute_blend_weights().to(device)
    strip_ends = [*rows.starts[1:], rows.length]
    pending_rows = None  # the partial sums of the rows that the next strip overlaps
    for top, strip_end, row_weight in zip(rows.starts, strip_ends, row_weights, strict=True):
        strip = None
        for left, column_weight in zip(columns.starts, column_weights, strict=True):
            output = next(outputs)
            if strip is None:
                strip = output.new_zeros(1, rows.tile_size, columns.length, output.shape[1]).permute(0, 3, 1, 2)
                if pending_rows is not None:
                    strip[:, :, : pending_rows.shape[2]] = pending_rows
            strip[..., left : left + columns.tile_size].addcmul_(output, row_weight[:, None] * column_weight)
        assert strip is not None
        pending_rows = strip[:, :, strip_end - top :].clone()
        yield strip[:, :, : strip_end - top]
