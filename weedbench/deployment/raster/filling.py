"""The black filling around an orthomosaic: black pixels that are connected to the raster's border."""

import heapq
import zlib
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from weedbench.deployment.raster.windows import TILE_SIZE, Region, get_region_shape, shift_region

BoolArray = NDArray[np.bool_]
TileIndex = tuple[int, int]

# By the offset of each neighbouring tile, the index of the edge that faces it.
EDGES: dict[TileIndex, Any] = {(-1, 0): np.s_[0, :], (1, 0): np.s_[-1, :], (0, -1): np.s_[:, 0], (0, 1): np.s_[:, -1]}


class BorderFilling:
    """A flood fill from the border. It reads only the tiles that it reaches, and keeps them compressed.

    Args:
        height: The raster's height.
        width: Its width.
        read_black: A function that returns whether each pixel of a region is black.
    """

    def __init__(self, height: int, width: int, read_black: Callable[[Region], BoolArray]) -> None:
        self._height = height
        self._width = width
        self._read_black = read_black
        self._rows = range(-(-height // TILE_SIZE))
        self._columns = range(-(-width // TILE_SIZE))
        self._unfilled: dict[TileIndex, bytes] = {}  # the black pixels that the fill has not reached
        self._filled: dict[TileIndex, bytes] = {}
        self._seeds: dict[TileIndex, list[tuple[TileIndex, BoolArray | bool]]] = {}  # the entries to each queued tile
        self._queue: list[TileIndex] = []  # a heap, so that a file in strips is read from the top
        for row, column in product(self._rows, self._columns):
            for offset in EDGES:
                if not self._has_tile(row + offset[0], column + offset[1]):
                    self._add_seeds((row, column), offset, True)
        while self._queue:
            self._fill_tile(heapq.heappop(self._queue))

    def read_region(self, region: Region) -> BoolArray:
        """Return whether each pixel of `region` is filling."""
        rows, columns = (range(axis.start // TILE_SIZE, -(-axis.stop // TILE_SIZE)) for axis in region)
        top = rows.start * TILE_SIZE
        left = columns.start * TILE_SIZE
        is_filling = np.zeros((len(rows) * TILE_SIZE, len(columns) * TILE_SIZE), bool)
        for tile in product(rows, columns):
            if tile in self._filled:
                is_filling[shift_region(self._get_region(tile), -top, -left)] = self._unpack_tile(self._filled, tile)
        return is_filling[shift_region(region, -top, -left)]

    def _has_tile(self, row: int, column: int) -> bool:
        return row in self._rows and column in self._columns

    def _get_region(self, tile: TileIndex) -> Region:
        top = tile[0] * TILE_SIZE
        left = tile[1] * TILE_SIZE
        return slice(top, min(top + TILE_SIZE, self._height)), slice(left, min(left + TILE_SIZE, self._width))

    def _add_seeds(self, tile: TileIndex, offset: TileIndex, seeds: BoolArray | bool) -> None:
        """Queue `tile`, with the pixels through which the fill enters the edge that faces `offset`."""
        if tile not in self._seeds:
            heapq.heappush(self._queue, tile)
        self._seeds.setdefault(tile, []).append((offset, seeds))

    def _fill_tile(self, tile: TileIndex) -> None:
        is_visited = tile in self._unfilled
        is_black = self._unpack_tile(self._unfilled, tile) if is_visited else self._read_black(self._get_region(tile))
        is_seed = np.zeros_like(is_black)
        for offset, seeds in self._seeds.pop(tile):
            is_seed[EDGES[offset]] |= seeds
        is_reached = _select_components(is_black, is_seed & is_black)
        self._unfilled[tile] = _pack_tile(is_black & ~is_reached)
        if not is_reached.any():
            return
        was_filled = self._unpack_tile(self._filled, tile) if tile in self._filled else False
        self._filled[tile] = _pack_tile(is_reached | was_filled)
        for (row_offset, column_offset), edge in EDGES.items():
            neighbour = tile[0] + row_offset, tile[1] + column_offset
            if self._has_tile(*neighbour) and is_reached[edge].any():
                self._add_seeds(neighbour, (-row_offset, -column_offset), is_reached[edge].copy())

    def _unpack_tile(self, tiles: dict[TileIndex, bytes], tile: TileIndex) -> BoolArray:
        height, width = get_region_shape(self._get_region(tile))
        bits = np.unpackbits(np.frombuffer(zlib.decompress(tiles[tile]), np.uint8), count=height * width)
        return bits.view(bool).reshape(height, width)


def _pack_tile(values: BoolArray) -> bytes:
    return zlib.compress(np.packbits(values).tobytes(), 1)


def _select_components(is_black: BoolArray, is_seed: BoolArray) -> BoolArray:
    """Return the 4-connected components of `is_black` that contain a seed."""
    if not is_seed.any():
        return is_seed
    if is_black.all():
        return is_black
    labels, label_count = ndimage.label(is_black)
    is_selected = np.zeros(label_count + 1, bool)
    is_selected[labels[is_seed]] = True
    return is_selected[labels]
