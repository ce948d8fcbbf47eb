import numpy as np
import pytest
from scipy import ndimage

from weedbench import IGNORE
from weedbench.training.warp import apply_warp, sample_warp

WINDOW = np.s_[20:50, 34:58]


def warp_with_scipy(plane, matrix, order):
    center = np.array([34.5, 45.5])  # of WINDOW, as indices
    matrix = matrix[::-1, ::-1]
    return ndimage.affine_transform(plane.astype(float), matrix, center - matrix @ center, order=order)[WINDOW]


@pytest.mark.parametrize("seed", range(4))
def test_warped_window_matches_scipy(seed):
    rng = np.random.default_rng(seed)
    image = rng.integers(256, size=(70, 90, 2), dtype=np.uint8)
    matrix = sample_warp(rng, 1.25)
    expected = np.dstack([warp_with_scipy(image[..., band], matrix, 1) for band in range(2)])
    np.testing.assert_allclose(apply_warp(image, matrix, WINDOW)[WINDOW], expected, atol=0.51)
    mask = image[..., 0]
    assert (apply_warp(mask, matrix, WINDOW)[WINDOW] == warp_with_scipy(mask, matrix, 0)).mean() > 0.99


def test_pixels_outside_source_get_mean_color_or_ignore():
    image = np.zeros((20, 20, 2), np.uint8)
    image[:10] = 100, 60
    window = np.s_[0:20, 0:20]
    corner = np.s_[0:2, 0:2]
    assert (apply_warp(image, 3 * np.eye(2), window)[corner] == (50, 30)).all()
    assert (apply_warp(image[..., 0], 3 * np.eye(2), window)[corner] == IGNORE).all()
