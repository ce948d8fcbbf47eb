"""The nozzle grid of a spot sprayer, for the spray metric and for prescription maps. It does not import torch."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from weedbench.errors import WeedbenchError

MAX_CELL_COUNT = 25_000_000


class SprayGrid:
    """The pixel count of each class in each square cell of a grid that starts at a mask's top left corner.

    A pixel belongs to the cell that contains its center, so a cell need not span a whole number of pixels.

    Args:
        mask_shape: The height and width of the whole mask, in pixels.
        class_count: The number of classes. Higher mask values, such as `IGNORE`, are not counted.
        cell_size: The edge length of a cell, in the unit of `pixel_size`.
        pixel_size: The height and width of a pixel, in any unit.

    Attributes:
        counts: The pixel counts, as rows x columns x classes.

    Raises:
        WeedbenchError: If a cell is smaller than a pixel, or there are more than 25 million cells.
    """

    def __init__(
        self, mask_shape: Sequence[int], class_count: int, cell_size: float, pixel_size: tuple[float, float] = (1, 1)
    ) -> None:
        if not max(pixel_size) <= cell_size < math.inf:
            raise WeedbenchError(
                f"the cell size must be at least the pixel size {max(pixel_size):g}, not {cell_size:g}"
            )
        self._cell_size = cell_size
        self._row_indices = _compute_cell_indices(mask_shape[0], cell_size / pixel_size[0])
        self._column_indices = _compute_cell_indices(mask_shape[1], cell_size / pixel_size[1])
        shape = (int(self._row_indices[-1]) + 1, int(self._column_indices[-1]) + 1)
        if math.prod(shape) > MAX_CELL_COUNT:
            raise WeedbenchError(
                f"cell size {cell_size:g} gives {math.prod(shape):,} cells, and the limit is {MAX_CELL_COUNT:,}"
            )
        self.counts = np.zeros((*shape, class_count), np.uint32)

    def add_window(self, mask: NDArray[np.integer], top: int = 0, left: int = 0) -> None:
        """Count the pixels of one window of the mask. Windows may come in any order, and must not overlap.

        Args:
            mask: The class indices of the window.
            top: The row of the window's first pixel in the whole mask.
            left: Its column.
        """
        rows, row_starts = np.unique(self._row_indices[top : top + mask.shape[0]], return_index=True)
        columns, column_starts = np.unique(self._column_indices[left : left + mask.shape[1]], return_index=True)
        cells = self.counts[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        for class_index in range(cells.shape[2]):
            row_counts = np.add.reduceat(mask == class_index, column_starts, axis=1, dtype=np.uint32)
            cells[..., class_index] += np.add.reduceat(row_counts, row_starts, axis=0, dtype=np.uint32)

    def select_cells(self, weed_indices: Sequence[int], threshold: float = 0, margin: float = 0) -> NDArray[np.bool_]:
        """Decide which cells to spray. A cell without counted pixels is never sprayed.

        Args:
            weed_indices: The indices of the weed classes.
            threshold: A cell is sprayed if weeds cover more than this fraction of its counted pixels.
            margin: So is every cell whose edge is closer than this to such a cell, in the unit of `pixel_size`.

        Returns:
            Whether to spray each cell, as rows x columns.
        """
        pixel_counts = self.counts.sum(2, dtype=np.uint32)
        weed_counts = self.counts[..., list(weed_indices)].sum(2, dtype=np.uint32)
        is_sprayed = weed_counts / np.maximum(pixel_counts, 1) > threshold
        if margin > 0 and is_sprayed.any():
            # The gap between two cells is the distance between the centers of one and of the other's nearest neighbor.
            is_adjacent = ndimage.binary_dilation(is_sprayed, np.ones((3, 3), bool))
            is_sprayed = ndimage.distance_transform_edt(~is_adjacent) < margin / self._cell_size * (1 - 1e-9)
        return is_sprayed & (pixel_counts > 0)


def _compute_cell_indices(pixel_count: int, pixels_per_cell: float) -> NDArray[np.int64]:
    return ((np.arange(pixel_count) + 0.5) / pixels_per_cell).astype(np.int64)
