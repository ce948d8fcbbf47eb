"""Read mask files. Each is oriented by its own EXIF tag."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weedbench.data.images import has_16_bits, open_image, orient_image
from weedbench.errors import InvalidFileError, truncate_list
from weedbench.utils.run_lengths import encode_runs

MaskValue = int | tuple[int, int, int]
"""The value of a pixel in a mask file: an integer or an RGB color."""


@dataclass(frozen=True)
class MaskRuns:
    """A mask as its runs of equal pixels."""

    values: list[MaskValue]  # distinct
    value_indices: NDArray[np.intp]  # for each run
    lengths: NDArray[np.intp]
    shape: tuple[int, ...]

    def expand(self, run_values: NDArray[Any]) -> NDArray[Any]:
        """Return the H x W array in which the pixels of each run have its element of `run_values`."""
        return run_values.repeat(self.lengths).reshape(self.shape)


def read_mask_values(path: Path, *, as_colors: bool) -> tuple[list[MaskValue], NDArray[np.integer]]:
    """Read the distinct values of a mask file.

    Args:
        path: The mask file.
        as_colors: Whether to return RGB colors instead of integers for a palette or grayscale file.

    Returns:
        The distinct values, and an H×W array with each pixel's index into that list.

    Raises:
        InvalidFileError: The file is unreadable, or has fractional values, several 16-bit channels or extra bands.
    """
    runs = read_mask_runs(path, as_colors=as_colors)
    return runs.values, runs.expand(runs.value_indices)


def read_mask_runs(path: Path, *, as_colors: bool) -> MaskRuns:
    """Read a mask file as `read_mask_values` does, without expanding its runs to pixels."""
    with open_image(path) as file:
        if file.mode in ("RGB", "RGBA") and has_16_bits(file):  # Pillow would keep only the high bytes
            raise InvalidFileError(
                path, "a mask with 16 bits in each of several channels; save it with one channel, or 8 bits"
            )
        image = orient_image(file)
        is_numeric = image.mode[0] in "IF" or (image.mode in ("1", "L", "LA", "P", "PA") and not as_colors)
        if is_numeric:
            pixels = np.asarray(image.getchannel(0) if image.mode in ("LA", "PA") else image)
            if image.mode == "F" and (pixels != pixels.round()).any():
                raise InvalidFileError(path, "the mask has fractional values, not class values")
            packed = pixels != 0 if image.mode == "1" else pixels
        else:
            rgb_image = image if image.mode == "RGB" else image.convert("RGB")
            packed = np.frombuffer(rgb_image.tobytes("raw", "RGBX"), "<i4").reshape(image.size[::-1]) & 0xFFFFFF
    run_values, run_lengths = encode_runs(packed)
    unique, run_indices = np.unique(run_values.astype(np.int32), return_inverse=True)
    values: list[MaskValue] = unique.tolist()
    if not is_numeric:
        rgb_values = [(value & 255, value >> 8 & 255, value >> 16) for value in unique.tolist()]
        values = [r if not as_colors and r == g == b else (r, g, b) for r, g, b in rgb_values]
    return MaskRuns(values, run_indices, run_lengths, packed.shape)


def read_mask(path: Path, indices: Mapping[Any, int]) -> NDArray[np.uint8]:
    """Read a mask file as class indices.

    Args:
        path: The mask file.
        indices: The class index of each mask value, which is an integer or an RGB tuple. Among RGB tuples, an integer
            stands for that gray level.

    Returns:
        An H×W array of class indices, with the EXIF orientation applied.

    Raises:
        InvalidFileError: The file is unreadable, or has a value that is not in `indices`.
    """
    has_colors = any(isinstance(value, tuple) for value in indices)
    runs = read_mask_runs(path, as_colors=has_colors)
    values = list(runs.values)
    for value_index, value in enumerate(values):
        if isinstance(value, tuple) and len(set(value)) == 1 and value not in indices and value[0] in indices:
            values[value_index] = value[0]
    if unknown_values := [format_mask_value(value) for value in values if value not in indices]:
        declared = ", ".join(map(format_mask_value, indices))
        cause = f"unknown mask value {truncate_list(unknown_values)}; the classes declare {declared}"
        raise InvalidFileError(path, cause)
    return runs.expand(np.array([indices[value] for value in values], np.uint8).take(runs.value_indices))


def format_mask_value(value: MaskValue) -> str:
    return str(value) if isinstance(value, int) else "#{:02x}{:02x}{:02x}".format(*value)
