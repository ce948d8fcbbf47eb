import numpy as np
import pytest
from scipy import ndimage

import weedbench
from weedbench import Recipe, Sample
from weedbench.models.input_geometry import InputGeometry
from weedbench.models.tensors import resize_maps, to_tensor
from weedbench.tasks.segmentation import SegmentationPatchSampler
from weedbench.training.box_patches import BoxPatchSampler
from weedbench.training.patches import TrainingExample, WholeImageSampler

SAMPLER_GEOMETRIES = [
    (SegmentationPatchSampler, InputGeometry(0.5)),
    (BoxPatchSampler, InputGeometry(0.4, tile=24)),
    (WholeImageSampler, InputGeometry(resize=24)),
]


def sample_batch(sampler, patch_size, recipe):
    images, targets = sampler.sample_batch(np.random.default_rng(0), patch_size, recipe)
    return images.numpy(), targets


@pytest.mark.parametrize("geometry", [InputGeometry(), InputGeometry(0.5), InputGeometry(resize=32)])
@pytest.mark.parametrize("warp", [None, 1.25])
def test_masks_are_aligned_with_patches(geometry, warp):
    mask = np.random.default_rng(0).integers(3, size=(3, 6), dtype=np.uint8).repeat(16, 0).repeat(16, 1)
    example = TrainingExample(Sample("a", np.dstack([100 * mask] * 3), mask=mask))
    sampler = SegmentationPatchSampler([example], geometry, mask.size)
    images, targets = sample_batch(sampler, 32, Recipe(batch=16, warp=warp))
    stride = len(targets[0]) // 32
    labels = np.stack(targets)[:, ::stride, ::stride]
    assert (np.round(images[..., 0] / 100) == labels)[labels != weedbench.IGNORE].mean() > 0.9


@pytest.fixture(scope="module")
def warped_batch():
    """Return warped patches of a vertical bar, whose blur is a shift of 5 pixels to the right."""
    mask = np.zeros((96, 128), np.uint8)
    mask[40:56, 60:66] = 1
    sample = Sample("a", np.dstack([200 * mask] * 3), mask=mask)
    example = TrainingExample(sample, blur=lambda image, _: np.roll(image, 5, 1))
    sampler = SegmentationPatchSampler([example], InputGeometry(), mask.size)
    return sample_batch(sampler, 96, Recipe(batch=24, augment=False, warp=1.25))


def test_warp_preserves_blur_direction(warped_batch):
    for image, target in zip(*warped_batch, strict=True):
        shift = np.argwhere(image[..., 0] > 100).mean(0) - np.argwhere(target == 1).mean(0)
        assert shift == pytest.approx([0, 5], abs=0.5)


def test_warp_rotates_images(warped_batch):
    bar_heights = [np.ptp(np.argwhere(target == 1)[:, 0]) for target in warped_batch[1]]
    assert min(bar_heights) < 9 < 15 < max(bar_heights)


@pytest.mark.parametrize("scale", [0.5, 1 / 3, 0.27])
@pytest.mark.parametrize("warp", [None, 1.25])
def test_mask_of_downscaled_image_is_within_half_a_pixel(scale, warp):
    mask = (np.hypot(*np.ogrid[-90:91, -101:102]) < 14).astype(np.uint8)
    example = TrainingExample(Sample("a", 255 * mask[..., None], mask=mask))
    sampler = SegmentationPatchSampler([example], InputGeometry(scale), mask.size)
    images, targets = sample_batch(sampler, 40, Recipe(batch=24, warp=warp))
    shifts = [
        (np.add(ndimage.center_of_mass(image[..., 0].clip(32) - 32), 0.5) * len(target) / 40 - 0.5)
        - ndimage.center_of_mass(target == 1)
        for image, target in zip(images, targets, strict=True)
        if (target[8:-8, 8:-8] == 1).sum() == (target == 1).sum() > 0
    ]
    assert np.abs(shifts).mean() < 0.55  # the odd image size puts the disk where the two grids differ most
    assert np.abs(shifts).max() < 1.2


def sample_banded_batch(sampler_class, geometry, image, blur=None, sharp=None, **options):
    """Sample from an example whose bands are those of `image`, with every augmentation."""
    sample = Sample("a", image, mask=image[..., 0] % 3, boxes=[[5, 5, 40, 30]], labels=[0], label=0)
    example = TrainingExample(sample, sample if sharp is None else Sample("a", sharp), blur)
    sampler = sampler_class([example], geometry, 1, **options)
    return sample_batch(sampler, 24, Recipe(warp=1.25, mosaic=0.5))[0]


@pytest.fixture(scope="module")
def noise_image():
    return np.random.default_rng(0).integers(256, size=(60, 80, 3), dtype=np.uint8)


@pytest.mark.parametrize(("sampler_class", "geometry"), SAMPLER_GEOMETRIES)
@pytest.mark.parametrize("band_count", [1, 2, 4, 5])
def test_bands_are_sampled_like_rgb_channels(sampler_class, geometry, band_count, noise_image):
    blur = weedbench.create("blur", "linear")
    band_indices = np.arange(band_count) % 3
    actual = sample_banded_batch(sampler_class, geometry, noise_image[..., band_indices], blur)
    expected = sample_banded_batch(sampler_class, geometry, noise_image, blur)[..., band_indices]
    np.testing.assert_allclose(actual, expected, atol=1)


@pytest.mark.parametrize(("sampler_class", "geometry"), SAMPLER_GEOMETRIES)
@pytest.mark.parametrize("is_paired", [False, True])
def test_appended_sharp_bands_share_geometry_of_patch(sampler_class, geometry, is_paired, noise_image):
    def halve_intensity(image, rng=None):
        return image // 2

    degraded = halve_intensity(noise_image) if is_paired else noise_image
    options = {"sharp": noise_image} if is_paired else {"blur": halve_intensity}
    images = sample_banded_batch(sampler_class, geometry, degraded, appends_sharp=True, **options).astype(int)
    blurred, sharp = images[..., :3], images[..., 3:]
    is_padding = (blurred == sharp).all(-1)
    assert is_padding.mean() < 0.5
    assert np.abs(blurred - sharp / 2)[~is_padding].mean() < 1


@pytest.mark.parametrize("mosaic", [0, 1])
@pytest.mark.parametrize("scale", [0.6, 0.35])
def test_boxes_are_aligned_with_patches(mosaic, scale):
    image = np.zeros((90, 140, 3), np.uint8)
    image[20:50, 70:130, 0] = 255
    example = TrainingExample(Sample("a", image, boxes=[70, 20, 130, 50], labels=[1]))
    sampler = BoxPatchSampler([example], InputGeometry(scale, tile=64), 1)
    images, targets = sample_batch(sampler, 64, Recipe(batch=40, mosaic=mosaic))
    is_red = (images[..., 0] > 110) & (images[..., 1] < 50)
    is_in_box = np.zeros(images.shape[:3], bool)
    for index, (boxes, _) in enumerate(targets):
        for left, top, right, bottom in boxes.round().astype(int):
            is_in_box[index, top:bottom, left:right] = True
    assert is_red[is_in_box].mean() > 0.95
    assert is_in_box[is_red].mean() > (0.8 if mosaic else 0.95)


def test_patch_of_downscaled_image_approximates_resize_of_inference():
    sample = weedbench.create("dataset", "demo", width=256, height=192).samples()[0]
    sampler = WholeImageSampler([TrainingExample(sample)], InputGeometry(resize=32), 1)
    patch, _ = sampler.sample_patch(np.random.default_rng(0), 0, 32, None)
    assert sampler.load_example(0).image.shape[0] < 192
    expected = resize_maps(to_tensor(sample.image), (32, 32))
    assert (to_tensor(patch) - expected).abs().mean() < 1 / 255


def test_crowd_regions_are_blanked_around_boxes():
    sample = Sample(
        "a", np.full((32, 32, 3), 255, np.uint8), boxes=[[4, 4, 8, 8]], labels=[0], crowd_boxes=[[0, 0, 16, 32]]
    )
    sampler = BoxPatchSampler([TrainingExample(sample)], InputGeometry(), 32 * 32)
    image, _ = sampler.sample_patch(np.random.default_rng(0), 0, 32, None)
    assert (image[:, 16:] == 255).all()
    assert (image[:, :16, 0] == 255).sum() == 4 * 4
