"""CLAHE with OpenCV's conventions. OpenCV is not a dependency, because its wheels conflict."""

import math
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms

Pixels = NDArray[np.uint8]
Window = tuple[slice, slice]  # rows and columns

BIN_COUNT = 256
MAX_GRID_SIZE = 64


class Clahe:
    """Equalizes the CIELAB lightness of a three-band image, or each band of any other image."""

    def __init__(self, clip: float, grid: int) -> None:
        self.clip = clip
        self.grid = grid
        rgb_profile = ImageCms.createProfile("sRGB")
        lab_profile = ImageCms.createProfile("LAB")
        self._rgb_to_lab = ImageCms.buildTransform(rgb_profile, lab_profile, "RGB", "LAB")
        self._lab_to_rgb = ImageCms.buildTransform(lab_profile, rgb_profile, "LAB", "RGB")

    def __call__(self, image: Pixels) -> Pixels:
        return self._map_channels(image, lambda _, channel: equalize_channel(channel, self.clip, self.grid))

    def compute_image_statistics(self, image: Pixels) -> dict[str, Pixels]:
        channels, _ = self._split_channels(image)
        return {"tables": np.stack([_compute_tile_tables(channel, self.clip, self.grid) for channel in channels])}

    def process_patch(
        self, patch: Pixels, window: Window, image_size: tuple[int, ...], statistics: Mapping[str, Pixels]
    ) -> Pixels:
        """Equalize `patch`, which is `window` of an image, with the lookup tables in `statistics`."""
        tables = statistics["tables"]
        return self._map_channels(
            patch, lambda index, channel: _apply_tables(channel, tables[index], window, image_size)
        )

    def _split_channels(self, image: Pixels) -> tuple[list[Pixels], list[Image.Image]]:
        """Return the channels to equalize, and any chroma channels."""
        if image.shape[2] != 3:
            return list(image.transpose(2, 0, 1)), []
        lightness, *chroma = self._rgb_to_lab.apply(Image.fromarray(image)).split()
        return [np.asarray(lightness)], chroma

    def _map_channels(self, image: Pixels, equalize: Callable[[int, Pixels], Pixels]) -> Pixels:
        channels, chroma = self._split_channels(image)
        equalized = [equalize(index, channel) for index, channel in enumerate(channels)]
        if not chroma:
            return np.stack(equalized, -1)
        return np.array(self._lab_to_rgb.apply(Image.merge("LAB", [Image.fromarray(equalized[0]), *chroma])))


def build_clahe(clip: float = 2.0, grid: int = 8) -> Clahe:
    """Build CLAHE with `grid` x `grid` tiles. A histogram bin is clipped at `clip` times the mean bin count."""
    if clip <= 0:
        raise ValueError(f"clip must be positive, got {clip}")
    if not 1 <= grid <= MAX_GRID_SIZE:
        raise ValueError(f"grid must be from 1 to {MAX_GRID_SIZE}, got {grid}")
    return Clahe(clip, grid)


def equalize_channel(channel: Pixels, clip: float, grid: int) -> Pixels:
    return _apply_tables(channel, _compute_tile_tables(channel, clip, grid), np.s_[:, :], channel.shape)


def _compute_tile_tables(channel: Pixels, clip: float, grid: int) -> Pixels:
    """Return the grid x grid x 256 lookup tables of the tiles."""
    height, width = channel.shape
    padded = np.pad(channel, [(0, -height % grid), (0, -width % grid)], "reflect")
    tiles = padded.reshape(grid, padded.shape[0] // grid, grid, -1).swapaxes(1, 2).reshape(grid * grid, -1)
    return np.stack([_compute_lookup_table(tile, clip) for tile in tiles]).reshape(grid, grid, BIN_COUNT)


def _apply_tables(channel: Pixels, tables: Pixels, window: Window, image_size: tuple[int, ...]) -> Pixels:
    """Map each pixel of `window` through the lookup tables of its four nearest tiles, interpolated bilinearly."""
    grid = len(tables)
    values = tables.ravel().astype(np.float32)
    result = np.zeros(channel.shape, np.float32)
    for tile_rows, row_weights in _find_neighbor_tiles(image_size[0], window[0], grid):
        indices = channel + (tile_rows * grid * BIN_COUNT)[:, None]
        interpolated = sum(
            values.take(indices + tile_columns * BIN_COUNT) * column_weights
            for tile_columns, column_weights in _find_neighbor_tiles(image_size[1], window[1], grid)
        )
        result += interpolated * row_weights[:, None]
    return result.round().astype(np.uint8)


def _compute_lookup_table(tile: Pixels, clip: float) -> Pixels:
    max_count = max(int(clip * tile.size / BIN_COUNT), 1)
    histogram = np.bincount(tile, minlength=BIN_COUNT).clip(0, max_count)
    # Redistribute the clipped counts: equally over all bins, and the remainder over evenly spaced bins.
    increment, remainder = divmod(tile.size - histogram.sum(), BIN_COUNT)
    histogram[:: BIN_COUNT // max(remainder, 1)][:remainder] += 1
    return ((histogram + increment).cumsum() * (255 / tile.size)).round().astype(np.uint8)


def _find_neighbor_tiles(length: int, extent: slice, grid: int) -> list[tuple[NDArray[np.int32], NDArray[np.float32]]]:
    """Return the indices and interpolation weights of the two nearest tiles, for each pixel in `extent` of one axis."""
    tile_size = math.ceil(length / grid)
    previous_tile, fraction = np.divmod(np.arange(length, dtype=np.float32)[extent] / tile_size - 0.5, 1)
    neighbors = [(previous_tile, 1 - fraction), (previous_tile + 1, fraction)]
    return [(indices.clip(0, grid - 1).astype(np.int32), weights) for indices, weights in neighbors]
