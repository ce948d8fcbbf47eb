"""The default aggregation of a metric plugin's statistics. It needs no plugin code, so stored results can repeat it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weedbench.metrics.confusion import average_defined

Ratios = list[tuple[float, float]]
"""One image's numerators and denominators for one column. The list is empty if the image is excluded."""


def convert_to_ratios(value: Any) -> Ratios:
    """Convert None, a number, a pair or a list of pairs. Raise ValueError or TypeError for any other `value`."""
    if isinstance(value, str):
        raise TypeError("a string is not a number")
    array = np.array(value, np.float64)
    if array.ndim == 0:
        array = np.array([array, 1])
    if array.size and (array.ndim > 2 or array.shape[-1] != 2):
        raise ValueError(f"its shape is {array.shape}")
    if np.isinf(array).any():
        raise ValueError("it is infinite")
    pairs = array.reshape(-1, 2)
    is_undefined = np.isnan(pairs).any(1, keepdims=True)
    return [] if is_undefined.all() else [(pair[0], pair[1]) for pair in np.where(is_undefined, 0, pairs).tolist()]


def pool_ratios(images: Sequence[Ratios], weights: NDArray[np.float64] | None = None) -> NDArray[np.float64]:
    """Sum each numerator and denominator over `images`, and average the ratios whose denominator is not 0.

    With `weights` of shape draws x images, return one value per draw. NaN marks an undefined value.
    """
    terms = np.zeros((2, len(images), max(map(len, images), default=0)))
    for index, ratios in enumerate(images):
        terms[:, index, : len(ratios)] = np.reshape(ratios, (-1, 2)).T
    numerators, denominators = (np.ones(len(images)) if weights is None else weights) @ terms
    return average_defined(numerators / np.where(denominators, denominators, np.nan), -1)
