"""A training patch against the same window of a test image, which is blurred whole and at full resolution."""

import numpy as np
import pytest
from PIL import Image

import weedbench
from weedbench import Sample
from weedbench.models.input_geometry import InputGeometry
from weedbench.training.patches import DensePatchSampler, TrainingExample
from weedbench.training.rendering import render_windows
from weedbench_zoo.blurs import trajectory

WINDOWS = np.s_[0:9, 0:13], np.s_[70:110, 50:97], np.s_[100:144, 151:192]
KERNEL_BLURS = ["trajectory", "linear", "defocus"]
FIELD_BLURS = ["wind", "wind:length=4", "wind:gust=8", "rotation:degrees=6"]


@pytest.fixture(scope="module")
def image():
    return weedbench.create("dataset", "demo", width=192, height=144).samples()[0].image


@pytest.fixture(autouse=True)
def _disable_trajectory_bank(monkeypatch):
    """Make a seed give the same kernel for a patch as for a test image."""
    monkeypatch.setattr(trajectory, "sample_bank_trajectory", trajectory.sample_trajectory)
    monkeypatch.setattr(trajectory, "PATCH_POINT_STRIDE", 1)


def create_sampler(image, blur, preprocess=None, scale=1.0):
    example = TrainingExample(Sample("a", image), blur=blur)
    return DensePatchSampler([example], InputGeometry(scale), 1, preprocess)


def read_window(sampler, rng, window):
    (planes,) = render_windows(sampler.plan_windows(rng, 0, window), rng, "cpu")
    return planes.permute(1, 2, 0).numpy()


def compute_window_errors(image, blur, preprocess=None, seed=3):
    sampler = create_sampler(image, blur, preprocess)
    expected = blur(image, np.random.default_rng(seed))
    expected = (preprocess(expected) if preprocess else expected).astype(int)
    differences = [read_window(sampler, np.random.default_rng(seed), window) - expected[window] for window in WINDOWS]
    return np.abs(np.concatenate(differences, axis=None))


def compute_downscaling_error(image, blur, size=(64, 48)):
    """Return the root mean square error of a whole-image patch at `size`."""
    sampler = create_sampler(image, blur, scale=size[0] / image.shape[1])
    height, width = sampler.load_example(0).image.shape[:2]
    actual = read_window(sampler, np.random.default_rng(3), np.s_[0:height, 0:width])
    actual, expected = (
        np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR), float)
        for pixels in (actual, blur(image, np.random.default_rng(3)))
    )
    return np.sqrt(np.mean((actual - expected)[2:-2, 2:-2] ** 2))


@pytest.mark.parametrize("component", KERNEL_BLURS)
def test_kernel_patch_equals_crop_of_blurred_image(component, image):
    errors = compute_window_errors(image, weedbench.create("blur", component))
    assert errors.max() <= 1
    assert errors.mean() < 0.01


@pytest.mark.parametrize("component", FIELD_BLURS)
def test_motion_field_patch_approximates_crop_of_blurred_image(component, image):
    """A patch takes fewer samples along the motion."""
    assert compute_window_errors(image, weedbench.create("blur", component)).mean() < 0.5


def test_jpeg_patch_has_blocks_of_whole_image(image):
    assert compute_window_errors(image, weedbench.create("blur", "defocus:jpeg=30")).mean() < 0.05


@pytest.mark.parametrize("exposure", [0.1, 0.5, 1])
def test_paper_patch_has_contrast_of_whole_image(exposure, image):
    blur = weedbench.create("blur", "trajectory-paper", exposure=exposure)
    errors = [compute_window_errors(image, blur, seed=seed).mean() for seed in range(5)]
    assert np.median(errors) < 1
    assert max(errors) < 20  # a kernel along a thin leaf can move the maximum out of the searched regions


@pytest.mark.parametrize("component", [*KERNEL_BLURS, *FIELD_BLURS, "trajectory-paper"])
def test_blur_of_downscaled_image_approximates_downscaled_blur(component, image):
    assert compute_downscaling_error(image, weedbench.create("blur", component)) < 2


@pytest.mark.parametrize("options", [{"jpeg": 10}, {"noise": 5}], ids=str)
def test_camera_is_applied_at_full_resolution(options, image):
    sampler = create_sampler(image, weedbench.create("blur", "defocus", **options), scale=0.3)
    assert sampler.load_example(0).image.shape == image.shape


def test_clahe_patch_equals_crop_if_blur_is_deterministic(image):
    errors = compute_window_errors(image, weedbench.create("blur", "defocus"), weedbench.create("preprocess", "clahe"))
    assert errors.mean() < 0.01


def test_plugin_preprocessor_sees_whole_blurred_image(image):
    assert compute_window_errors(image, weedbench.create("blur", "linear"), np.flipud).mean() < 0.01


class ShiftBlur:
    def __init__(self, reach):
        self.reach = reach

    def __call__(self, image, rng):
        return np.pad(image, [(3, 0), (2, 0), (0, 0)], "edge")[:-3, :-2]


class WindowedShiftBlur(ShiftBlur):
    def compute_blurred_window(self, image, rng, window):
        return self(image, rng)[window]


@pytest.mark.parametrize("blur_class", [ShiftBlur, WindowedShiftBlur])
@pytest.mark.parametrize("reach", [None, 3])
def test_plugin_blur_patch_equals_crop_at_full_resolution(blur_class, reach, image):
    assert compute_window_errors(image, blur_class(reach)).max() == 0
    assert compute_downscaling_error(image, blur_class(reach)) == 0
