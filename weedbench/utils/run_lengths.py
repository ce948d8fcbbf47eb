"""Run-length encoding. A mask has far fewer runs than pixels, so its runs are faster to sort, map and count."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def encode_runs(array: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Return the value and the length of each run of equal elements, in row-major order."""
    flat = array.ravel()
    is_start = np.ones(flat.size, bool)
    np.not_equal(flat[1:], flat[:-1], out=is_start[1:])
    starts = np.flatnonzero(is_start)
    return flat[starts], np.diff(starts, append=flat.size)
