"""Masks that were saved as JPEG, whose compression adds values around the declared ones."""

from collections import Counter
from collections.abc import Mapping
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weedbench import InvalidFileError, read_image
from weedbench_zoo.datasets.directory.content import MAX_JPEG_ERROR

MAX_MERGED_VALUES = 1000
MIN_REGION_SIZE = 5  # in pixels; compression artifacts along edges are narrower


def merge_jpeg_values(pixel_counts: Counter[Any]) -> Counter[Any]:
    """Add the count of each value to that of a more frequent value from which compression may have produced it."""
    merged_counts: Counter[Any] = Counter()
    for value, count in pixel_counts.most_common(MAX_MERGED_VALUES):
        close_values = (other for other in merged_counts if abs(np.subtract(value, other)).max() < 2 * MAX_JPEG_ERROR)
        merged_counts[next(close_values, value)] += count
    return merged_counts


def select_flat_pixels(value_indices: NDArray[np.integer]) -> NDArray[np.integer]:
    """Return the pixels inside regions of one value, which excludes the artifacts along edges."""
    from scipy import ndimage

    minima = ndimage.minimum_filter(value_indices, MIN_REGION_SIZE)
    return value_indices[minima == ndimage.maximum_filter(value_indices, MIN_REGION_SIZE)]


def read_jpeg_mask(path: Path, class_indices: Mapping[Any, int]) -> NDArray[np.uint8]:
    """Read the class of the declared value that is nearest to each pixel."""
    from scipy import ndimage

    colors = {value: np.broadcast_to(value, 3).astype(np.int32) for value in class_indices}
    for first, second in combinations(colors, 2):
        is_close = abs(colors[first] - colors[second]).max() < 2 * MAX_JPEG_ERROR
        if is_close and class_indices[first] != class_indices[second]:
            cause = f"JPEG compression makes the mask values {first} and {second} indistinguishable"
            raise InvalidFileError(path, f"{cause}; export the masks again as PNG")
    pixels = read_image(path)
    mask = np.zeros(pixels.shape[:2], np.uint8)
    min_distances = np.full(mask.shape, np.iinfo(np.int32).max, np.int32)
    for value, color in colors.items():
        distances = np.square(pixels - color).sum(2, dtype=np.int32)
        mask[distances < min_distances] = class_indices[value]
        np.minimum(min_distances, distances, out=min_distances)
    is_undeclared = ndimage.minimum_filter(min_distances, MIN_REGION_SIZE) > 3 * MAX_JPEG_ERROR**2
    if is_undeclared.any():
        value = tuple(np.median(pixels[is_undeclared], 0).astype(int).tolist())
        cause = f"unknown mask value near {value}, which JPEG compression does not explain"
        raise InvalidFileError(path, f"{cause}; add it to [classes], or export the masks again as PNG")
    return mask
