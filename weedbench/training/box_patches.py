"""Patches with boxes: scale, translation and brightness jitter, and mosaics of four images."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from weedbench.data.sample import Pixels
from weedbench.models.input_geometry import DETECTOR_PAD_VALUE
from weedbench.training.patches import PatchSampler
from weedbench.training.recipe import Recipe
from weedbench.training.rendering import PatchPlan, Region

MAX_ZOOM = 1.35
MAX_SHIFT_FRACTION = 0.15
MAX_BRIGHTNESS_FACTOR = 1.3
MIN_VISIBLE_FRACTION = 0.15  # a box cropped to less of its area is dropped
MIN_BOX_SIZE = 2  # pixels

BoxTarget = tuple[NDArray[np.float32], NDArray[np.int64]]  # boxes and labels


class AxisMapping(NamedTuple):
    """The pixels from `start` to `stop` of an image become `extent` pixels of a patch, from `offset` on."""

    start: int
    stop: int
    offset: int
    extent: int


class BoxPatchSampler(PatchSampler):
    def plan_patch(
        self, rng: np.random.Generator, index: int, patch_size: int, recipe: Recipe | None
    ) -> tuple[PatchPlan, BoxTarget]:
        augment = recipe is not None and recipe.augment
        region_images = {(0, 0, patch_size, patch_size): index}
        if recipe and rng.random() < recipe.mosaic:
            x, y = rng.integers(patch_size // 3, 2 * patch_size // 3, 2).tolist()
            quadrants = (0, 0, x, y), (x, 0, patch_size, y), (0, y, x, patch_size), (x, y, patch_size, patch_size)
            indices = [index, *rng.integers(len(self.examples), size=3).tolist()]
            region_images = dict(zip(quadrants, indices, strict=True))
        planned = [
            self._plan_region(rng, image_index, bounds, augment) for bounds, image_index in region_images.items()
        ]
        regions, boxes, labels = zip(*planned, strict=True)
        brightness = MAX_BRIGHTNESS_FACTOR ** rng.uniform(-1, 1) if augment else 1.0
        return PatchPlan(patch_size, list(regions), brightness), (np.concatenate(boxes), np.concatenate(labels))

    def transform_target(self, target: BoxTarget, patch_size: int, rotation: int, flip: int) -> BoxTarget:
        boxes, labels = target
        x = boxes[:, 0::2]
        y = boxes[:, 1::2] if flip == 1 else patch_size - boxes[:, 1::2]
        for _ in range(rotation):
            x, y = y, patch_size - x
        return np.sort(np.stack([x, y], -1), axis=1).reshape(-1, 4), labels

    def _mask_unlabeled_regions(self, index: int, image: Pixels) -> Pixels:
        """Blank the crowd regions around the boxes, so that their unlabeled plants are not learned as background."""
        sample = self.examples[index].sample
        if sample.crowd_boxes is None or sample.boxes is None:
            return image
        is_crowd = np.zeros(image.shape[:2], bool)
        for boxes, value in ((sample.crowd_boxes, True), (sample.boxes, False)):
            for left, top, right, bottom in boxes.round().astype(int).clip(0):
                is_crowd[top:bottom, left:right] = value
        return np.where(is_crowd[..., None], np.uint8(DETECTOR_PAD_VALUE), image)

    def _plan_region(
        self, rng: np.random.Generator, index: int, bounds: tuple[int, ...], augment: bool
    ) -> tuple[Region, NDArray[np.float32], NDArray[np.int64]]:
        """Plan a random window of an image within `bounds` (left, top, right, bottom). All pairs are (x, y)."""
        sample = self.examples[index].sample
        assert sample.boxes is not None
        assert sample.labels is not None
        example = self.load_example(index)
        stored_scales = example.axis_scales[::-1]
        zoom = MAX_ZOOM ** rng.uniform(-1, 1) if augment else 1
        x, y = (
            _sample_axis(rng, length, bounds[axis], bounds[axis + 2], zoom * self.geometry.scale / scale, augment)
            for axis, (length, scale) in enumerate(zip(example.image.shape[1::-1], stored_scales, strict=True))
        )
        windows = self.plan_windows(rng, index, (slice(y.start, y.stop), slice(x.start, x.stop)))

        extent = np.array([x.extent, y.extent])
        factors = extent / (x.stop - x.start, y.stop - y.start)
        corners = (sample.boxes.reshape(-1, 2, 2) * stored_scales - (x.start, y.start)) * factors
        visible_corners = np.minimum(np.maximum(corners, 0), extent)
        widths, heights = (corners[:, 1] - corners[:, 0]).T
        visible_widths, visible_heights = (visible_corners[:, 1] - visible_corners[:, 0]).T
        keep = visible_widths * visible_heights >= MIN_VISIBLE_FRACTION * (widths * heights)
        keep &= np.minimum(visible_widths, visible_heights) >= MIN_BOX_SIZE
        boxes = (visible_corners[keep] + (x.offset, y.offset)).reshape(-1, 4).astype(np.float32)
        return Region(windows, (y.extent, x.extent), (y.offset, x.offset)), boxes, sample.labels[keep]


def _sample_axis(
    rng: np.random.Generator, image_length: int, region_start: int, region_stop: int, scale: float, augment: bool
) -> AxisMapping:
    """Sample the range of an image that, resized by `scale`, fills a region along one axis."""
    region_length = region_stop - region_start
    surplus = image_length - region_length / scale  # negative where the image is smaller than the window
    max_shift = MAX_SHIFT_FRACTION * region_length / scale if augment else 0
    origin = rng.uniform(min(surplus, 0) - max_shift if augment else 0, max(surplus, 0) + max_shift)
    start = _round_within(origin, 0, image_length - 1)
    stop = _round_within(origin + region_length / scale, start + 1, image_length)
    offset = _round_within((start - origin) * scale, 0, region_length - 1)
    extent = _round_within((stop - start) * scale, 1, region_length - offset)
    return AxisMapping(start, stop, region_start + offset, extent)


def _round_within(value: float, minimum: int, maximum: int) -> int:
    return round(min(max(value, minimum), maximum))
