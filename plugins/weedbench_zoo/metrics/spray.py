"""What a spot sprayer would hit if it followed the predicted mask."""

from collections.abc import Sequence
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from weedbench import IGNORE, Sample, SprayGrid, WeedbenchError


class Spray:
    """A cell is sprayed if predicted weeds cover more than `threshold` of it, or such a cell is within `margin`.

    `cell_size` and `margin` are in `unit`: pixels, or meters if the dataset states its `gsd_mm`.
    """

    tasks = ("segmentation",)
    higher_is_better: ClassVar = {"weed_hit_rate": True, "crop_hit_rate": False, "sprayed_area": False}
    columns = tuple(higher_is_better)

    def __init__(
        self,
        class_roles: Sequence[str],
        gsd_mm: float | None = None,
        cell_size: float = 64,
        threshold: float = 0,
        margin: float = 0,
        unit: Literal["px", "m"] = "px",
    ) -> None:
        if "weed" not in class_roles:
            raise WeedbenchError("spray: the dataset has no weed class; declare one in its `class_roles`")
        if unit == "m" and gsd_mm is None:
            raise WeedbenchError("spray: unit=m needs the dataset's `gsd_mm`; declare it, or give cell_size in pixels")
        self.pixel_size = gsd_mm / 1000 if gsd_mm and unit == "m" else 1
        if cell_size < self.pixel_size:
            raise WeedbenchError(f"spray: cell_size must be at least {self.pixel_size:g} {unit}, not {cell_size:g}")
        if not 0 <= threshold < 1:
            raise WeedbenchError(f"spray: threshold must be at least 0 and below 1, not {threshold:g}")
        if margin < 0:
            raise WeedbenchError(f"spray: margin must be at least 0, not {margin:g}")
        self.roles = np.array(class_roles)
        self.cell_size = cell_size
        self.threshold = threshold
        self.margin = margin

    def compute_statistics(self, target: Sample, prediction: NDArray[np.uint8]) -> dict[str, tuple[int, int]]:
        truth = np.asarray(target.mask)
        predicted_grid = self._count_pixels(np.where(truth == IGNORE, IGNORE, prediction))
        weed_indices = np.flatnonzero(self.roles == "weed").tolist()
        is_sprayed = predicted_grid.select_cells(weed_indices, self.threshold, self.margin)
        true_counts = self._count_pixels(truth).counts
        sprayed = true_counts[is_sprayed].sum(0)
        total = true_counts.sum((0, 1))
        is_weed = self.roles == "weed"
        is_crop = self.roles == "crop"
        return {
            "weed_hit_rate": (int(sprayed[is_weed].sum()), int(total[is_weed].sum())),
            "crop_hit_rate": (int(sprayed[is_crop].sum()), int(total[is_crop].sum())),
            "sprayed_area": (int(sprayed.sum()), int(total.sum())),
        }

    def _count_pixels(self, mask: NDArray[np.uint8]) -> SprayGrid:
        grid = SprayGrid(mask.shape, len(self.roles), self.cell_size, (self.pixel_size, self.pixel_size))
        grid.add_window(mask)
        return grid
