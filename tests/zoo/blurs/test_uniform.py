import numpy as np
import pytest
from scipy import ndimage

import weedbench
from tests.zoo.blurs.point_spread import CENTER, compute_response, measure_extent


def test_linear_length_follows_from_speed_shutter_and_gsd(create_blur):
    blur = create_blur("linear:speed_kmh=6.9,shutter_s=1/120,gsd_mm=1,angle=0")
    assert measure_extent(blur) == pytest.approx([0, 16], abs=0.2)


def test_linear_blur_is_vertical_at_90_degrees(create_blur):
    assert measure_extent(create_blur("linear", length=30, angle=90)) == pytest.approx([30, 0], abs=0.2)


def test_linear_angle_is_counterclockwise(create_blur):
    response = compute_response(create_blur("linear", length=30, angle=45))
    assert response[CENTER - 8, CENTER + 8] > 0
    assert response[CENTER + 8, CENTER + 8] == 0


def test_default_linear_angle_depends_on_seed(create_blur):
    blur = create_blur("linear")
    assert measure_extent(blur, seed=0) != pytest.approx(measure_extent(blur, seed=1), abs=1)


def test_defocus_kernel_has_variance_of_disk(create_blur):
    expected_extent = 8 * np.sqrt(3)  # a disk's variance per axis is radius**2 / 4, and a box's is extent**2 / 12
    assert measure_extent(create_blur("defocus", radius=8)) == pytest.approx([expected_extent] * 2, abs=0.3)


def test_measured_kernel_matches_scipy_convolution(image, tmp_path):
    kernel_file = tmp_path / "kernel.csv"
    np.savetxt(kernel_file, [[0, 0, 0], [1, 2, 1], [0, 0, 0]], delimiter=",")
    actual = weedbench.create("blur", "kernels", path=kernel_file)(image, np.random.default_rng(0))
    expected = ndimage.convolve1d(image.astype(float), [0.25, 0.5, 0.25], axis=1, mode="mirror")
    assert np.abs(actual - expected).max() <= 0.501
