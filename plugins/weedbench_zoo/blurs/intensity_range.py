"""An estimate of the minimum and maximum of a blurred, zero-padded image, from a few small parts of the sharp one."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from weedbench_zoo.blurs.camera import Statistics
from weedbench_zoo.blurs.kernels import Kernel, convolve_valid, crop_to_support, find_support
from weedbench_zoo.blurs.windows import Pixels, Window, read_padded_window

CELL_SIZE = 4  # in pixels; extreme regions are located on a grid of cell means
BRIGHT_REGION_SIZES = (1, 3, 7)  # in cells: the highlights that survive short, medium and long kernels
DARK_REGION_SIZES = (3, 7)  # with a short kernel, the padding alone sets the minimum
REGIONS_PER_SIZE = 2
SEARCH_RADIUS = 12  # in pixels, around the center of a region
NEGLIGIBLE_INTENSITY = 0.25  # in 8-bit levels


def compute_range_statistics(image: Pixels, kernel_size: int) -> dict[str, Pixels]:
    """Return the image's minimum and, above that level, the surroundings of its corners and extreme regions."""
    black_level = int(image.min())
    height, width = image.shape[:2]
    bands = image.transpose(2, 0, 1)
    cells = np.stack([np.asarray(Image.fromarray(band).reduce(CELL_SIZE)) for band in bands]) - np.float32(black_level)

    def read_surroundings(window: Window, margin: int = 0) -> Pixels:
        before, after = kernel_size // 2 + margin, (kernel_size - 1) // 2 + margin
        return read_padded_window(image, window, before, after, black_level)

    corners = [read_surroundings(np.s_[y : y + 1, x : x + 1]) for y in (0, height - 1) for x in (0, width - 1)]
    bright_regions = [
        read_surroundings(np.s_[y : y + 1, x : x + 1], SEARCH_RADIUS)[..., band]
        for band, y, x in _find_peaks(cells, BRIGHT_REGION_SIZES)
    ]
    dark_regions = [
        read_surroundings((_get_search_range(y, height), _get_search_range(x, width)))[..., band]
        for band, y, x in _find_peaks(-cells, DARK_REGION_SIZES)
    ]
    return {
        "black_level": np.array([black_level], np.uint8),
        "corners": np.dstack(corners),
        "bright_regions": np.dstack(bright_regions),
        "dark_regions": np.dstack(dark_regions),
    }


def estimate_range(statistics: Statistics, kernel: Kernel) -> tuple[float, float]:
    """Return the minimum over the blurred corners and dark regions, and the maximum over the blurred bright regions."""
    minimum = np.einsum("yxn,yx->n", statistics["corners"], kernel[::-1, ::-1]).min()
    if minimum > NEGLIGIBLE_INTENSITY:
        minimum = min(minimum, convolve_valid(*crop_to_support(statistics["dark_regions"], kernel)).min())
    # Cropping the kernel to its support centers the search on each highlight, wherever the kernel shifts it.
    support = kernel[find_support(kernel)]
    top, left = ((len(kernel) - length) // 2 for length in support.shape)
    bright_regions = statistics["bright_regions"][top : -top or None, left : -left or None]
    return float(minimum), float(convolve_valid(bright_regions, support).max())


def _get_search_range(center: int, length: int) -> slice:
    """Return the range around `center`, shifted to lie within an axis of `length` pixels."""
    start = max(min(center - SEARCH_RADIUS, length - 2 * SEARCH_RADIUS), 0)
    return slice(start, min(start + 2 * SEARCH_RADIUS, length))


def _find_peaks(cells: NDArray[np.floating], region_sizes: tuple[int, ...]) -> Iterator[tuple[int, int, int]]:
    """Yield the band and the pixel coordinates (y, x) of the regions of each size that have the highest means."""
    radius = SEARCH_RADIUS // CELL_SIZE
    for size in region_sizes:
        means = ndimage.uniform_filter(cells, (1, size, size), mode="constant")
        for _ in range(REGIONS_PER_SIZE):
            band, row, column = map(int, np.unravel_index(means.argmax(), means.shape))
            means[:, max(row - radius, 0) : row + radius + 1, max(column - radius, 0) : column + radius + 1] = -np.inf
            yield band, row * CELL_SIZE, column * CELL_SIZE
