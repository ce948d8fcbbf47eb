"""Properties and options that the built-in blurs have in common."""

import io
from itertools import pairwise

import numpy as np
import pytest
from PIL import Image

import weedbench
from tests.zoo.blurs.point_spread import measure_shift

CENTERED_BLURS = ["trajectory", "linear", "wind", "rotation:degrees=6", "defocus", "kernels"]
SYNTHETIC_BLURS = [*CENTERED_BLURS, "trajectory-paper"]


@pytest.mark.parametrize("component", CENTERED_BLURS)
def test_blur_preserves_centroid(component, create_blur):
    shifts = [np.hypot(*measure_shift(create_blur(component), seed)) for seed in range(6)]
    assert np.mean(shifts) < 0.5


@pytest.mark.parametrize("component", CENTERED_BLURS)
def test_blur_preserves_constant_image(component, apply_blur):
    np.testing.assert_array_equal(apply_blur(component, np.full((20, 30, 3), 77, np.uint8)), 77)


@pytest.mark.parametrize("component", CENTERED_BLURS)
def test_zero_severity_is_identity(component, apply_blur, image):
    np.testing.assert_array_equal(apply_blur(component, image, severity=0), image)


@pytest.mark.parametrize("component", SYNTHETIC_BLURS)
def test_higher_severity_reduces_gradients(component, apply_blur, image):
    blurred_images = [apply_blur(component, image, severity=severity) for severity in (0, 0.5, 1, 2)]
    mean_gradients = [np.abs(np.diff(blurred, axis=0)).mean() for blurred in blurred_images]
    assert all(previous > current for previous, current in pairwise(mean_gradients))


@pytest.mark.parametrize("component", SYNTHETIC_BLURS)
def test_noise_sets_standard_deviation(component, apply_blur, image):
    noise = apply_blur(component, image, noise=5) - apply_blur(component, image)
    assert noise.std() == pytest.approx(5, abs=0.3)


@pytest.mark.parametrize("component", SYNTHETIC_BLURS)
def test_lower_jpeg_quality_increases_error(component, apply_blur, image):
    uncompressed = apply_blur(component, image)
    errors = {quality: np.abs(apply_blur(component, image, jpeg=quality) - uncompressed).mean() for quality in (10, 95)}
    assert 0 < errors[95] < errors[10]


@pytest.mark.parametrize("component", CENTERED_BLURS)
@pytest.mark.parametrize("band_count", [1, 2, 4, 5])
def test_all_bands_get_same_blur(component, band_count, apply_blur, image):
    band_indices = np.arange(band_count) % 3
    expected = apply_blur(component, image)[..., band_indices]
    np.testing.assert_array_equal(apply_blur(component, image[..., band_indices]), expected)


@pytest.mark.parametrize("component", ["defocus", "trajectory-paper"])
@pytest.mark.parametrize("band_count", [1, 2, 4])
def test_jpeg_compresses_bands_separately(component, band_count, apply_blur, image):
    actual = apply_blur(component, image[..., [1] * band_count], jpeg=50)
    uncompressed = apply_blur(component, image[..., [1]]).astype(np.uint8)
    buffer = io.BytesIO()
    Image.fromarray(uncompressed[..., 0]).save(buffer, "JPEG", quality=50)
    np.testing.assert_array_equal(actual, np.dstack([Image.open(buffer)] * band_count))


@pytest.mark.parametrize("component", CENTERED_BLURS)
def test_reach_is_approximate_only_with_jpeg(component, create_blur):
    assert create_blur(component, jpeg=50).approximate_reach is True
    assert create_blur(component, noise=5).approximate_reach is False


@pytest.mark.parametrize("component", CENTERED_BLURS)
def test_jpeg_does_not_change_reach(component, create_blur):
    assert create_blur(component, jpeg=50).reach == create_blur(component).reach


@pytest.mark.parametrize(
    ("component", "message"),
    [
        ("linear:length=-1", "length must not be negative"),
        ("linear:speed_kmh=3", "all of speed_kmh, shutter_s and gsd_mm"),
        ("defocus:radius=1e6", "kernel radius must be at most"),
        ("wind:jpeg=0", "jpeg must be a quality"),
        ("trajectory:exposure=2", "exposure must be"),
        ("trajectory-paper:exposure=0", "exposure must be"),
    ],
)
def test_create_rejects_invalid_option(component, message):
    with pytest.raises(weedbench.WeedbenchError, match=message):
        weedbench.create("blur", component)
