import numpy as np
import pytest
from scipy import stats

from tests.zoo.blurs.point_spread import measure_length, measure_shift
from weedbench_zoo.blurs.kernels import rasterize_points
from weedbench_zoo.blurs.trajectory import POINT_COUNT, center_bounding_box, sample_trajectory, select_exposed_points

REFERENCE_KERNEL_SIZE = 64
REFERENCE_EXPOSURES = (0.01, 0.1, 0.5, 1)


@pytest.fixture(scope="module")
def reference(shared):
    with np.load(shared / "reference/deblur/trajectory-blur.npz") as arrays:
        return dict(arrays)


@pytest.fixture(scope="module")
def trajectory(reference):
    rng = np.random.RandomState(int(reference["seed"]))
    return center_bounding_box(sample_trajectory(rng, float(reference["anxiety"])), REFERENCE_KERNEL_SIZE)


def test_trajectory_matches_reference(trajectory, reference):
    np.testing.assert_allclose(trajectory, reference["path"], atol=1e-6)


def test_kernels_match_reference(trajectory, reference):
    kernels = [
        rasterize_points(select_exposed_points(trajectory, exposure), REFERENCE_KERNEL_SIZE) / POINT_COUNT
        for exposure in REFERENCE_EXPOSURES
    ]
    np.testing.assert_allclose(kernels, reference["kernels"], atol=1e-6)


def test_exposure_scales_straight_trajectory(create_blur):
    assert measure_length(create_blur("trajectory", anxiety=0, exposure=0.5)) == pytest.approx(30, abs=0.5)


def test_anxiety_reduces_kernel_extent(create_blur):
    assert measure_length(create_blur("trajectory", anxiety=0.01, exposure=1)) < 45  # 60 if straight


@pytest.mark.slow
def test_bank_kernels_follow_distribution_of_test_kernels(create_blur):
    def sample_moments(sample_kernel, seed):
        rng = np.random.default_rng(seed)
        kernels = [sample_kernel(rng) for _ in range(120)]
        covariances = [np.cov(np.nonzero(kernel), aweights=kernel[kernel > 0], bias=True) for kernel in kernels]
        return np.reshape(covariances, (-1, 4))

    blur = create_blur("trajectory")
    result = stats.ks_2samp(sample_moments(blur.sample_kernel, 0), sample_moments(blur.sample_patch_kernel, 1))
    assert result.pvalue.min() > 0.01


def test_paper_blur_normalizes_to_full_range(apply_blur, image):
    blurred = apply_blur("trajectory-paper", image)
    assert (blurred.min(), blurred.max()) == (0, 255)


@pytest.mark.slow
def test_paper_blur_shifts_image(create_blur):
    blur = create_blur("trajectory-paper", exposure=1)
    shifts = [measure_shift(blur, seed) for seed in range(20)]
    assert np.mean(shifts, 0) == pytest.approx([1.7, 1.7], abs=0.8)
