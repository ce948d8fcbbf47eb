"""Random affine augmentation. It precedes the blur, so that the blur keeps its direction."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch.nn import functional as F

from weedbench.data.sample import IGNORE, Pixels

Matrix = NDArray[np.float64]  # 2 x 2; maps an (x, y) offset in the warped image to one in its source
Window = tuple[slice, slice]  # rows and columns

MEAN_SAMPLES_PER_AXIS = 32


def sample_warp(rng: np.random.Generator, max_zoom: float) -> Matrix:
    """Sample a rotation, reflection and zoom."""
    angle = rng.uniform(0, 2 * np.pi)
    zoom = max_zoom ** rng.uniform(-1, 1)
    mirror = rng.choice([1, -1])
    return zoom * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * [mirror, 1]


@dataclass(frozen=True)
class WarpedArray:
    """An image or mask warped around `center` (x, y). Indexing it with a `Window` computes only that window.

    Pixels from outside `source` get the image's mean color, or `IGNORE` in a mask.
    """

    source: Pixels
    matrix: Matrix
    center: NDArray[np.float64]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.source.shape

    def __getitem__(self, window: Window) -> Pixels:
        rows = range(self.shape[0])[window[0]]
        columns = range(self.shape[1])[window[1]]
        corners = np.array([(x, y) for x in (columns.start, columns.stop) for y in (rows.start, rows.stop)])
        source_corners = (corners - self.center) @ self.matrix.T + self.center
        source_size = np.array(self.shape[1::-1])
        start = np.clip(source_corners.min(0) - 1, 0, source_size - 1).astype(int)
        stop = np.clip(source_corners.max(0) + 2, start + 1, source_size).astype(int)
        region = self.source[start[1] : stop[1], start[0] : stop[0]]
        affine = np.column_stack([self.matrix, source_corners[0] - start])  # from the window to `region`
        size = len(columns), len(rows)
        if region.ndim == 2:
            mask = Image.fromarray(region)
            return np.asarray(mask.transform(size, Image.Transform.AFFINE, affine.ravel().tolist(), fillcolor=IGNORE))
        return self._interpolate_region(region, affine, *size)

    def _interpolate_region(self, region: Pixels, affine: NDArray[np.float64], width: int, height: int) -> Pixels:
        normalized = 2 * affine / np.array(region.shape[1::-1])[:, None]
        x_terms = normalized[:, :1] * (np.arange(width) + 0.5) + normalized[:, 2:] - 1
        y_terms = normalized[:, 1:2] * (np.arange(height) + 0.5)
        # As complex numbers, the (x, y) pairs are added in one vectorized pass.
        grid = (x_terms[0] + 1j * x_terms[1]).astype(np.complex64)
        grid = grid + (y_terms[0] + 1j * y_terms[1]).astype(np.complex64)[:, None]

        stride = max(min(self.shape[:2]) // MEAN_SAMPLES_PER_AXIS, 1)
        mean = self.source[::stride, ::stride].mean((0, 1), np.float32)[:, None, None]
        planes = np.ascontiguousarray(region.transpose(2, 0, 1), np.float32)
        planes -= mean  # turns the zero padding of grid_sample into the mean color
        samples = F.grid_sample(
            torch.from_numpy(planes)[None], torch.view_as_real(torch.from_numpy(grid))[None], align_corners=False
        )
        return np.stack(list((samples[0].numpy() + (mean + 0.5)).astype(np.uint8)), -1)


def apply_warp(pixels: Pixels, matrix: Matrix | None, window: Window) -> Pixels | WarpedArray:
    """Warp `pixels` lazily around the center of `window`, unless `matrix` is None."""
    if matrix is None:
        return pixels
    return WarpedArray(pixels, matrix, np.array([(axis.start + axis.stop) / 2 for axis in window[::-1]]))
