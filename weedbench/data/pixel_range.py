"""The range of 16-bit pixels, and their reduction to 8 bits."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from weedbench.errors import InvalidFileError


def compute_maximum(values: NDArray[np.uint16], alpha: NDArray[np.uint16] | None, has_no_data_fill: bool) -> int:
    """Return the largest value, except in transparent and no-data pixels, which orthomosaics fill with 65535."""
    if alpha is not None:
        values = values * (alpha[..., None] > 0)
    if has_no_data_fill:
        values = values * (values != 65535)
    return int(values.max())


def reduce_to_8_bits(
    path: Path, values: NDArray[np.uint16], bit_depth: int, alpha: NDArray[np.uint16] | None, has_no_data_fill: bool
) -> NDArray[np.uint8]:
    if bit_depth < 16 and (maximum := compute_maximum(values, alpha, has_no_data_fill)) >= 2**bit_depth:
        cause = f"the value {maximum} exceeds bit_depth={bit_depth}; it needs at least {maximum.bit_length()} bits"
        raise InvalidFileError(path, cause)
    return np.minimum(values >> (bit_depth - 8), 255).astype(np.uint8, order="C")
