"""Measure a blur from its response to a small white square."""

import numpy as np
from scipy import ndimage

CENTER = 64
SQUARE_SIZE = 7


def compute_response(blur, seed=0):
    """Return one channel of the blurred square."""
    image = np.zeros((2 * CENTER + 1, 2 * CENTER + 1, 3), np.uint8)
    square = slice(CENTER - SQUARE_SIZE // 2, CENTER + SQUARE_SIZE // 2 + 1)
    image[square, square] = 255
    return blur(image, np.random.default_rng(seed))[..., 0].astype(float)


def measure_shift(blur, seed=0):
    """Return the vertical and horizontal displacement of the square's centroid."""
    return np.subtract(ndimage.center_of_mass(compute_response(blur, seed)), CENTER)


def measure_extent(blur, seed=0):
    """Return the height and width of the box kernel that has the same variance as the blur's kernel."""
    response = compute_response(blur, seed)
    offsets = np.arange(len(response)) - CENTER
    square_variance = (SQUARE_SIZE**2 - 1) / 12
    variances = [np.average(offsets**2, weights=response.sum(axis)) - square_variance for axis in (1, 0)]
    return [np.sqrt(12 * max(variance, 0)) for variance in variances]


def measure_length(blur):
    return np.hypot(*measure_extent(blur))
