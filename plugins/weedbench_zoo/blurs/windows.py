"""Windows of an image."""

from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Window = tuple[slice, slice]  # rows and columns, each with a start and a stop within the image


class ImageSource(Protocol):
    """An H x W x C array, or an object that computes the windows of one on demand."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, window: Window, /) -> Pixels: ...


def get_full_window(image: ImageSource) -> Window:
    return slice(0, image.shape[0]), slice(0, image.shape[1])


def expand_window(image: ImageSource, window: Window, margin: int, alignment: int = 1) -> tuple[Window, Window]:
    """Return `window` with `margin`, cropped to the image, and the position of `window` within that result.

    The result starts at a multiple of `alignment`.
    """
    rows, columns = window
    top = max(rows.start - margin, 0) // alignment * alignment
    left = max(columns.start - margin, 0) // alignment * alignment
    expanded = np.s_[top : min(rows.stop + margin, image.shape[0]), left : min(columns.stop + margin, image.shape[1])]
    return expanded, np.s_[rows.start - top : rows.stop - top, columns.start - left : columns.stop - left]


def read_padded_window(
    image: ImageSource,
    window: Window,
    before: int,
    after: int,
    black_level: int | None = None,
    mode: Literal["reflect", "symmetric"] = "reflect",
) -> Pixels:
    """Read `window` with `before` more pixels above and left of it, and `after` more below and right of it.

    Beyond its borders the image is reflected, as by `np.pad` with `mode`. With `black_level`, it is zero there, and
    that level is subtracted.
    """
    margin = max(before, after)
    expanded, inner = expand_window(image, window, margin)
    pixels = image[expanded]
    if black_level:
        pixels = np.maximum(pixels, black_level) - black_level
    padding = [
        (margin - axis.start, axis.stop + margin - length) for axis, length in zip(inner, pixels.shape[:2], strict=True)
    ]
    if padding != [(0, 0), (0, 0)]:
        pixels = _pad_pixels(pixels, padding, mode) if black_level is None else np.pad(pixels, [*padding, (0, 0)])
    extent = slice(margin - before, after - margin or None)
    return pixels[extent, extent]


def _pad_pixels(pixels: Pixels, padding: list[tuple[int, int]], mode: Literal["reflect", "symmetric"]) -> Pixels:
    """Return the result of `np.pad`, which takes several times longer on a patch."""
    edge = int(mode == "reflect")  # the number of border pixels that are not repeated
    if max(map(max, padding)) + edge > min(pixels.shape[:2]):
        return np.pad(pixels, [*padding, (0, 0)], mode)
    for axis, (before, after) in enumerate(padding):
        if before or after:
            length = pixels.shape[axis]
            leading = pixels.take(range(before + edge - 1, edge - 1, -1), axis)
            trailing = pixels.take(range(length - edge - 1, length - edge - 1 - after, -1), axis)
            pixels = np.concatenate([leading, pixels, trailing], axis)
    return pixels
