import math
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays
from skimage.filters import unsharp_mask
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import weedbench
from weedbench.metrics.quality import compute_mse, compute_ssim
from weedbench.metrics.restoration import RestorationMetric
from weedbench.models.tensors import to_tensor

images = arrays(np.uint8, (12, 13, 3))


def compute_psnr(*mse_values):
    return RestorationMetric().aggregate([{"mse": mse} for mse in mse_values], [])["psnr"]


@pytest.fixture(scope="module", params=[(0, 1.0), (1, 0.1), (2, 2.5)])
def image_pair(request, create_image_pair):
    seed, brightness = request.param
    return [(image * brightness).clip(0, 255).astype(np.uint8) for image in create_image_pair(45, 300, seed)]


def test_ssim_equals_scikit_image(image_pair):
    options = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False, "channel_axis": 2}
    expected = structural_similarity(*image_pair, data_range=255, **options)
    assert compute_ssim(*image_pair) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("band_count", [1, 2, 5])
def test_ssim_of_any_band_count_equals_mean_of_ssim_map(band_count, image_pair):
    first, second = (np.tile(image, 2)[..., :band_count] for image in image_pair)
    expected = weedbench.compute_ssim_map(to_tensor(first), to_tensor(second)).mean().item()
    assert compute_ssim(first, second) == pytest.approx(expected, abs=1e-4)


def test_psnr_equals_scikit_image(image_pair):
    assert compute_psnr(compute_mse(*image_pair)) == pytest.approx(peak_signal_noise_ratio(*image_pair))


def test_psnr_is_mean_over_images():
    assert compute_psnr(1e-2, 1e-4) == pytest.approx(30)


def test_psnr_of_exact_restoration_is_100_db():
    assert compute_psnr(1e-2, 0) == pytest.approx(60)


def test_psnr_of_sharp_view_is_undefined():
    assert math.isnan(RestorationMetric().aggregate([{"mse": 0.0, "view": "sharp"}], [])["psnr"])


def test_psnr_excludes_blank_image():
    blank = np.full((12, 12, 3), (90, 60, 30), np.uint8)
    metric = RestorationMetric()
    statistics = metric.compute_statistics(SimpleNamespace(image=blank), blank + 1, 0)
    assert metric.aggregate([statistics, {"mse": 1e-2}], [])["psnr"] == pytest.approx(20)


@pytest.mark.parametrize("size", [(11, 11), (12, 43), (139, 77), (13, 523), (13, 555)])
def test_ssim_equals_mean_of_ssim_map_at_any_size(size):
    first, second = np.random.default_rng(0).integers(0, 256, (2, *size, 3), np.uint8)
    expected = weedbench.compute_ssim_map(to_tensor(first), to_tensor(second)).double().mean().item()
    assert compute_ssim(first, second) == pytest.approx(expected, abs=1e-6)


def test_ssim_is_undefined_below_window_size():
    image = np.zeros((10, 40, 3), np.uint8)
    assert compute_ssim(image, image) is None


@given(images, images)
def test_mse_equals_float_computation(first, second):
    assert compute_mse(first, second) == pytest.approx(np.mean((first / 255 - second / 255) ** 2))


@given(images)
def test_ssim_of_identical_images_is_one(image):
    assert compute_ssim(image, image) == pytest.approx(1, abs=1e-3)


def test_unsharp_equals_scikit_image_away_from_borders(create_image_pair):
    image, _ = create_image_pair(64, 64)
    actual = weedbench.create("deblurrer", "unsharp", sigma=1.5, amount=0.8)(to_tensor(image))[0].numpy()
    expected = np.stack([unsharp_mask(image[..., channel], 1.5, 0.8) for channel in range(3)])
    np.testing.assert_allclose(actual[:, 6:-6, 6:-6], expected[:, 6:-6, 6:-6], atol=1e-4)
