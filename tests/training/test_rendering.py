"""Batched rendering against NumPy, against one patch at a time, and on other devices."""

import numpy as np
import pytest
import torch

import weedbench
from weedbench import Recipe, Sample, WeedbenchError
from weedbench.models.input_geometry import InputGeometry
from weedbench.tasks import load_task
from weedbench.training import rendering
from weedbench.training.examples import TrainingExample
from weedbench.training.rendering import PatchPlan, PlannedWindow, Region, render_patches, rotate_planes

requires_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
DEVICES = ["cpu", pytest.param("cuda", marks=requires_cuda)]
BLURS = ["trajectory", "trajectory-paper", "wind", "rotation:degrees=9", "linear:jpeg=90"]
GEOMETRIES = {
    "segmenter": InputGeometry(0.5),
    "deblurrer": InputGeometry(),
    "detector": InputGeometry(0.8, tile=32),
    "classifier": InputGeometry(resize=32),
}


@pytest.fixture(scope="module")
def image():
    return weedbench.create("dataset", "demo", width=96, height=64).samples()[0].image


def sample_batch(image, kind, blur, device, batch=6):
    """Sample from a blurred, a sharp and a small blurred image, with every augmentation."""
    blur = weedbench.create("blur", blur) if isinstance(blur, str) else blur
    examples = []
    for pixels, example_blur in (image, blur), (image, None), (image[:20, :27], blur):
        sample = Sample("a", pixels, mask=pixels[..., 0] % 3, boxes=[[2, 2, 18, 15]], labels=[0], label=0)
        examples.append(TrainingExample(sample, sample, example_blur))
    task = load_task(kind)
    sampler = task.patch_sampler(examples, GEOMETRIES[kind], 1, appends_sharp=kind == "detector")
    images, targets = sampler.sample_batch(np.random.default_rng(0), 32, Recipe(batch=batch, mosaic=0.5), device)
    return images, task.collate_targets(targets, device)


@pytest.mark.parametrize("flip", [1, -1])
@pytest.mark.parametrize("rotation", range(4))
def test_rotate_planes_matches_numpy(rotation, flip):
    planes = np.arange(24).reshape(2, 3, 4)
    expected = np.rot90(planes[:, ::flip], rotation, (1, 2))
    np.testing.assert_array_equal(rotate_planes(torch.from_numpy(planes), rotation, flip), expected)


def test_small_window_is_padded_like_numpy(image):
    plan = PatchPlan(16, [Region([PlannedWindow.from_pixels(image[:3, :11])], (16, 16), padded_size=(16, 16))])
    (patch,) = render_patches([plan], np.random.default_rng(0), "cpu")
    np.testing.assert_array_equal(
        patch.permute(1, 2, 0), np.pad(image[:3, :11], [(0, 13), (0, 5), (0, 0)], "symmetric")
    )


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("blur", BLURS)
@pytest.mark.parametrize("kind", GEOMETRIES)
def test_whole_batch_matches_single_patches_on_host(kind, blur, device, image, monkeypatch):
    monkeypatch.setattr(rendering, "MAX_CPU_BATCH_VALUES", 0)
    expected_images, expected_targets = sample_batch(image, kind, blur, "cpu")
    monkeypatch.setattr(rendering, "MAX_CPU_BATCH_VALUES", rendering.MAX_BATCH_VALUES)
    images, targets = sample_batch(image, kind, blur, device)
    errors = (images.cpu().float() - expected_images).abs()
    assert errors.max() <= 3
    assert errors.mean() < (0.01 if device == "cpu" else 0.4)  # the CPU also rounds between the axes of a resize
    torch.testing.assert_close(targets, expected_targets, check_device=False)


@pytest.mark.parametrize("device", DEVICES)
def test_noise_has_its_deviation_and_depends_only_on_generator(device):
    image = np.full((64, 96, 3), 100, np.uint8)
    first, second = (sample_batch(image, "deblurrer", "defocus:noise=5", device)[0] for _ in range(2))
    assert torch.equal(first, second)
    deviations = first.float().std((1, 2, 3))
    assert deviations[deviations > 0].mean().item() == pytest.approx(5, abs=0.2)


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "blur"), list(zip(GEOMETRIES, BLURS, strict=False)))
def test_rendering_reads_nothing_from_device(kind, blur, image):
    """A meta tensor has no values, and cannot be combined with a host tensor."""
    images, _ = sample_batch(image, kind, blur, "meta")
    assert (images.device.type, images.dtype, images.shape[:3]) == ("meta", torch.uint8, (6, 32, 32))


@requires_cuda
@pytest.mark.parametrize("blur", [*BLURS, "trajectory:noise=2"])
@pytest.mark.parametrize("kind", GEOMETRIES)
def test_rendering_does_not_synchronize(kind, blur, image):
    torch.cuda.set_sync_debug_mode("error")
    try:
        images, _ = sample_batch(image, kind, blur, "cuda")
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert images.is_cuda


class InvertingBlur:
    def __call__(self, image, rng):
        return 255 - image

    def prepare_patch(self, image, rng, window, scale, statistics):
        return {"window": image[window], "maximum": 255}

    def blur_batch(self, inputs, rng):
        return inputs["maximum"] - inputs["window"]


@pytest.mark.parametrize("device", DEVICES)
def test_plugin_blur_batch_equals_its_call(device, image):
    actual, _ = sample_batch(image, "deblurrer", InvertingBlur(), device)
    expected, _ = sample_batch(image, "deblurrer", InvertingBlur().__call__, device)
    assert torch.equal(actual, expected)


def test_blur_batch_of_wrong_type_is_rejected(image):
    blur = InvertingBlur()
    blur.blur_batch = lambda inputs, rng: inputs["window"].float()
    with pytest.raises(WeedbenchError, match="blur_batch must return a B x H x W x C uint8 tensor"):
        sample_batch(image, "deblurrer", blur, "cpu")
