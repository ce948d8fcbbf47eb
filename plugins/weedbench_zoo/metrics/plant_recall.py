"""Recall per plant, in which a seedling counts as much as a large plant."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from weedbench import Sample, WeedbenchError


class PlantRecall:
    """A plant is an 8-connected region of one class in the true mask, with at least `min_area` pixels.

    It is found if at least the fraction `min_overlap` of its pixels are predicted as its class.
    """

    tasks = ("segmentation",)
    higher_is_better = True

    def __init__(
        self, class_names: Sequence[str], class_roles: Sequence[str], min_overlap: float = 0.5, min_area: int = 9
    ) -> None:
        if not 0 < min_overlap <= 1:
            raise WeedbenchError(f"plant-recall: min_overlap must be above 0 and at most 1, not {min_overlap}")
        self.class_indices = {
            f"plant_recall_{name}": index
            for index, name in enumerate(class_names)
            if class_roles[index] != "background"
        }
        self.columns = list(self.class_indices)
        self.min_overlap = min_overlap
        self.min_area = min_area

    def compute_statistics(self, target: Sample, prediction: NDArray[np.uint8]) -> dict[str, tuple[int, int]]:
        truth = np.asarray(target.mask)
        statistics = {}
        for column, class_index in self.class_indices.items():
            is_plant = truth == class_index
            plant_indices = ndimage.label(is_plant, np.ones((3, 3)))[0][is_plant] - 1
            areas = np.bincount(plant_indices)
            overlaps = np.bincount(plant_indices, prediction[is_plant] == class_index) / areas
            is_found = overlaps[areas >= self.min_area] >= self.min_overlap
            statistics[column] = (int(is_found.sum()), len(is_found))
        return statistics
