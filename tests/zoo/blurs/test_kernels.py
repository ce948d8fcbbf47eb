import numpy as np
import pytest
from scipy import ndimage

from weedbench_zoo.blurs.kernels import convolve_window, create_centered_kernel, scale_kernel
from weedbench_zoo.blurs.windows import get_full_window


def test_convolution_matches_scipy(image):
    kernel = np.random.default_rng(0).random((7, 7)) / 24
    expected = ndimage.convolve(image.astype(float), kernel[..., None], mode="mirror")
    planes = convolve_window(image, kernel, get_full_window(image))
    np.testing.assert_allclose(planes.transpose(1, 2, 0), expected, atol=1e-2)


@pytest.mark.parametrize("scale", [0.05, 0.5, 0.75])
def test_scaled_kernel_keeps_moments(scale):
    def compute_moments(kernel, pixel_size):
        offsets = (np.arange(len(kernel)) - len(kernel) // 2) * pixel_size
        return [kernel.sum(axis) @ offsets**order for axis in (0, 1) for order in range(3)]

    kernel = create_centered_kernel(np.array([0, 3 + 1j, 9 + 14j, 11.5 + 2j]))
    assert compute_moments(scale_kernel(kernel, scale), 1 / scale) == pytest.approx(compute_moments(kernel, 1))
