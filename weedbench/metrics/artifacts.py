"""Detection of restoration artifacts: regions that a deblurrer turned into noise, stripes or a flat color."""

import numpy as np

from weedbench.data.sample import Pixels

BLOCK_SIZE = 64
MAX_CHANGE = 64  # gray levels between input and output
MAX_CHANGE_TO_SATURATION = 24  # the same, where the output is 0 or 255
MAX_OUTLIER_FRACTION = 0.4  # of a block's values; sharpening changes only those along edges


def find_restoration_artifact(image: Pixels, restored: Pixels) -> tuple[int, int] | None:
    """Return the center (x, y) of the first block of `restored` that no longer resembles `image`."""
    height, width = image.shape[:2]
    lefts = np.arange(max(width // BLOCK_SIZE, 1)) * BLOCK_SIZE  # the last block includes the remainder
    tops = np.arange(max(height // BLOCK_SIZE, 1)) * BLOCK_SIZE
    for top, bottom in zip(tops, [*tops[1:], height], strict=True):
        before, after = image[top:bottom], restored[top:bottom]
        change = np.maximum(before, after) - np.minimum(before, after)
        is_outlier = (change > MAX_CHANGE) | ((change > MAX_CHANGE_TO_SATURATION) & ((after == 0) | (after == 255)))
        fractions = np.add.reduceat(is_outlier.mean(0).mean(1), lefts) / np.diff([*lefts, width])
        if fractions.max() > MAX_OUTLIER_FRACTION:
            return int(lefts[fractions.argmax()] + min(BLOCK_SIZE, width) // 2), int(top + bottom) // 2
    return None
