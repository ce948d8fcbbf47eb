"""Boundary IoU (Cheng et al., CVPR 2021), pooled over the images and averaged over the classes as mIoU is."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from weedbench import IGNORE, Sample, WeedbenchError

Mask = NDArray[np.uint8]


class BoundaryIou:
    """`dilation_ratio` is the width of the boundary region, as a fraction of the image diagonal."""

    tasks = ("segmentation",)
    columns = ("boundary_iou",)
    higher_is_better = True

    def __init__(self, class_names: Sequence[str], dilation_ratio: float = 0.02) -> None:
        if not 0 < dilation_ratio <= 1:
            raise WeedbenchError(f"boundary-iou: dilation_ratio must be above 0 and at most 1, not {dilation_ratio}")
        self.class_count = len(class_names)
        self.dilation_ratio = dilation_ratio

    def compute_statistics(self, target: Sample, prediction: Mask) -> dict[str, list[tuple[int, int]]]:
        truth = np.asarray(target.mask)
        width = max(1, round(self.dilation_ratio * math.hypot(*truth.shape)))
        true_boundary, predicted_boundary = (
            _select_boundary(mask, truth == IGNORE, width) for mask in (truth, prediction)
        )
        ratios = []
        for class_index in range(self.class_count):
            is_true = true_boundary == class_index
            is_predicted = predicted_boundary == class_index
            intersection = int(np.count_nonzero(is_true & is_predicted))
            union = int(np.count_nonzero(is_true | is_predicted))
            ratios.append((intersection, union))
        return {"boundary_iou": ratios}


def _select_boundary(mask: Mask, is_ignored: NDArray[np.bool_], width: int) -> Mask:
    """Keep the pixels with another class or the image border within `width` rows and columns; set others to IGNORE.

    Ignored pixels get the neutral value of each filter, so that they create no boundary.
    """
    size = 2 * width + 1
    minimum = ndimage.minimum_filter(np.where(is_ignored, IGNORE, mask), size, mode="constant", cval=0)
    maximum = ndimage.maximum_filter(np.where(is_ignored, 0, mask), size, mode="constant", cval=IGNORE)
    return np.where((minimum != maximum) & ~is_ignored, mask, IGNORE)
