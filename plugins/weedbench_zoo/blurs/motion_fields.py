"""Random fields of motion vectors, for wind and for camera rotation."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from weedbench_zoo.blurs.windows import ImageSource, Window, get_full_window

Vectors = tuple[Tensor, Tensor]  # the x and y displacements in pixels, each broadcastable to B x 1 x H x W
FieldArrays = dict[str, NDArray[np.float32]]

MIN_SMOOTH_GUST_SIZE = 32  # pixels
WIND_SATURATION = 2  # in standard deviations; a stronger gust has the maximum length


class MotionField(ABC):
    @property
    def is_smooth(self) -> bool:
        """Whether adjacent pixels have nearly the same vector."""
        return True

    @abstractmethod
    def sample_arrays(
        self, rng: np.random.Generator, image: ImageSource, window: Window, scale: float
    ) -> tuple[FieldArrays, float]:
        """Return the arguments of `compute_vectors` for `window`, and an upper bound of the vectors' length.

        `image` was resized by `scale`, and `window` may extend beyond it.
        """

    @abstractmethod
    def compute_vectors(self, arrays: dict[str, Tensor]) -> Vectors:
        """Compute the vectors of a batch from the stacked results of `sample_arrays`, on their device."""

    def sample_image_vectors(self, rng: np.random.Generator, image: ImageSource) -> Vectors:
        arrays, _ = self.sample_arrays(rng, image, get_full_window(image), 1.0)
        return self.compute_vectors({name: torch.from_numpy(array)[None] for name, array in arrays.items()})


@dataclass(frozen=True)
class WindField(MotionField):
    """Gaussian vectors on a grid of `gust` pixels, interpolated bicubically."""

    max_length: float
    gust: int

    @property
    def is_smooth(self) -> bool:
        return self.gust >= MIN_SMOOTH_GUST_SIZE

    def sample_arrays(
        self, rng: np.random.Generator, image: ImageSource, window: Window, scale: float
    ) -> tuple[FieldArrays, float]:
        grid, offsets = self._sample_grid(rng, *(round(length / scale) for length in image.shape[:2]))
        arrays = {"grid": grid}
        for name, axis, offset, cell_count in zip(("rows", "columns"), window, offsets, grid.shape[1:], strict=True):
            indices = offset + ((np.arange(axis.start, axis.stop) + 0.5) / scale).astype(int)
            arrays[name] = _compute_upsampling_weights(cell_count, self.gust).take(indices, 0, mode="clip")
        max_length = scale * self.max_length
        return arrays | {"max_length": np.full((1, 1, 1), max_length, np.float32)}, max_length

    def compute_vectors(self, arrays: dict[str, Tensor]) -> Vectors:
        x, y = (arrays["rows"][:, None] @ arrays["grid"] @ arrays["columns"][:, None].mT).chunk(2, 1)
        return _limit_length(x, y, (x * x).addcmul_(y, y).sqrt_(), arrays["max_length"])

    def sample_image_vectors(self, rng: np.random.Generator, image: ImageSource) -> Vectors:
        """Upsample the whole grid. The matrices of `compute_vectors` round differently, which would change pixels."""
        height, width = image.shape[:2]
        grid, (top, left) = self._sample_grid(rng, height, width)
        field = F.interpolate(torch.from_numpy(grid)[None], scale_factor=self.gust, mode="bicubic")
        x, y = field[..., top : top + height, left : left + width].chunk(2, 1)
        return _limit_length(x, y, stack_components(x, y).norm(dim=-1), self.max_length)

    def _sample_grid(self, rng: np.random.Generator, height: int, width: int) -> tuple[NDArray[np.float32], list[int]]:
        """Return the 2 x H x W grid, and the image's row and column offset in its upsampled version."""
        grid = rng.standard_normal((2, height // self.gust + 3, width // self.gust + 3), np.float32)
        return grid, rng.integers(self.gust, size=2).tolist()


@dataclass(frozen=True)
class RotationField(MotionField):
    """A rotation about a random point in the central half of the image."""

    radians: float

    def sample_arrays(
        self, rng: np.random.Generator, image: ImageSource, window: Window, scale: float
    ) -> tuple[FieldArrays, float]:
        center_x, center_y = (rng.uniform(0.25, 0.75, 2) * image.shape[1::-1]).astype(np.float32)
        rows, columns = (np.arange(axis.start, axis.stop, dtype=np.float32) for axis in window)
        x = (center_y - rows) * np.float32(self.radians)
        y = (columns - center_x) * np.float32(self.radians)
        return {"x": x, "y": y}, math.hypot(np.abs(x).max(), np.abs(y).max())

    def compute_vectors(self, arrays: dict[str, Tensor]) -> Vectors:
        return arrays["x"][:, None, :, None], arrays["y"][:, None, None, :]


def stack_components(x: Tensor, y: Tensor) -> Tensor:
    """Broadcast `x` and `y`, and stack them along a new last axis. It is several times faster than `torch.stack`."""
    return torch.view_as_real(torch.complex(x, y))


def _limit_length(x: Tensor, y: Tensor, lengths: Tensor, max_length: Tensor | float) -> Vectors:
    gains = max_length / lengths.clamp_min(WIND_SATURATION)
    return x * gains, y * gains


@lru_cache(maxsize=8)
def _compute_upsampling_weights(cell_count: int, factor: int) -> NDArray[np.float32]:
    """Return the matrix of bicubic upsampling along one axis, with a row for each upsampled pixel."""
    return F.interpolate(torch.eye(cell_count)[None, None], scale_factor=(factor, 1), mode="bicubic")[0, 0].numpy()
