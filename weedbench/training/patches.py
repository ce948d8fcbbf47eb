"""Sampling of training and validation patches. A batch depends only on its generator, so a resumed run repeats it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor

from weedbench.data.sample import IGNORE, Pixels
from weedbench.models.input_geometry import InputGeometry
from weedbench.training.array_store import ArrayStore
from weedbench.training.degradation import Degradation
from weedbench.training.examples import DecodedExample, ExampleCache, TrainingExample
from weedbench.training.recipe import Recipe
from weedbench.training.rendering import (
    PatchPlan,
    PlannedWindow,
    Region,
    decompose_rotation,
    render_patches,
    rotate_planes,
    stack_patches,
)
from weedbench.training.resizing import resize_pixels
from weedbench.training.warp import Matrix, Window, apply_warp, sample_warp
from weedbench.utils.hashing import create_rng

CLASS_CENTERED_FRACTION = 0.8  # of the patches of an image that has class locations
# The resolution of an image whose patches are resized again, relative to the network's.
OVERSAMPLING = 2.0
BLUR_OVERSAMPLING = 1.25  # with on-the-fly blur, whose cost grows with the pixel count
MAX_DOWNSCALED_FRACTION = 0.75  # of an image's side; a smaller reduction would save too little


class PatchSampler(ABC):
    """Samples patches from any thread. If `examples` exceed the in-memory cache, each is decoded once into `store`.

    An image that the network sees at a reduced size is downscaled once, and is warped and blurred at that size.
    With `appends_sharp`, the C bands of each patch are followed by the C bands of its example's `sharp` image.
    """

    def __init__(
        self,
        examples: Sequence[TrainingExample],
        geometry: InputGeometry,
        pixels_per_image: int,
        preprocess: Callable[[Pixels], Pixels] | None = None,
        store: ArrayStore | None = None,
        appends_sharp: bool = False,
    ) -> None:
        self.examples = examples
        self.geometry = geometry
        self.preprocess = preprocess
        self.appends_sharp = appends_sharp
        self._cache = ExampleCache(len(examples), pixels_per_image, store)

    def load_example(self, index: int) -> DecodedExample:
        """Return a decoded example. Copy any part that outlives the patch, since a view keeps a memory map open."""
        return self._cache.load_example(index, self._prepare_example)

    @abstractmethod
    def plan_patch(
        self, rng: np.random.Generator, index: int, patch_size: int, recipe: Recipe | None
    ) -> tuple[PatchPlan, Any]:
        """Plan a square at the network's scale, and return it with its target. Without a recipe, do not augment it."""

    def sample_patch(
        self, rng: np.random.Generator, index: int, patch_size: int, recipe: Recipe | None
    ) -> tuple[Pixels, Any]:
        """Render the result of `plan_patch` on the host."""
        plan, target = self.plan_patch(rng, index, patch_size, recipe)
        return stack_patches(render_patches([plan], rng, "cpu"))[0].numpy(), target

    def sample_batch(
        self, rng: np.random.Generator, patch_size: int, recipe: Recipe, device: str = "cpu"
    ) -> tuple[Tensor, list[Any]]:
        """Return B x H x W x C uint8 patches on `device`, and their targets on the host."""
        targets = []

        def plan_patches() -> Iterator[PatchPlan]:
            for index in rng.integers(len(self.examples), size=recipe.batch).tolist():
                plan, target = self.plan_patch(rng, index, patch_size, recipe)
                targets.append(target)
                yield plan

        patches = render_patches(plan_patches(), rng, device)
        if recipe.augment:
            rotations = rng.integers(4, size=recipe.batch).tolist()
            flips = rng.choice([1, -1], recipe.batch).tolist()
            for index, (rotation, flip) in enumerate(zip(rotations, flips, strict=True)):
                patches[index] = rotate_planes(patches[index], rotation, flip)
                targets[index] = self.transform_target(targets[index], patch_size, rotation, flip)
        return stack_patches(patches), targets

    def transform_target(self, target: Any, patch_size: int, rotation: int, flip: int) -> Any:
        """Flip `target` vertically if `flip` is -1, then rotate it by `rotation` quarter turns counterclockwise."""
        return target

    def plan_windows(
        self, rng: np.random.Generator, index: int, window: Window, warp: Matrix | None = None
    ) -> list[PlannedWindow]:
        """Plan a window of `load_example(index).image` after any warp, blur and preprocessing, and of `sharp`."""
        example = self.load_example(index)
        image = apply_warp(example.image, warp, window)
        if blur := self.examples[index].blur:
            windows = [Degradation(blur, self.preprocess).plan_window(example, image, rng, window)]
        else:
            windows = [PlannedWindow.from_pixels(image[window])]
        if example.sharp is not None:
            windows.append(PlannedWindow.from_pixels(apply_warp(example.sharp, warp, window)[window]))
        return [planned.copy_views() for planned in windows]

    def _decode_example(self, index: int) -> DecodedExample:
        """Decode an example at its original size. A subclass adds its target."""
        example = self.examples[index]
        image = example.sample.image
        if self.preprocess and not example.blur:
            image = self.preprocess(image)
        return DecodedExample(self._mask_unlabeled_regions(index, image))

    def _mask_unlabeled_regions(self, index: int, image: Pixels) -> Pixels:
        return image

    def _prepare_example(self, index: int) -> DecodedExample:
        source = self.examples[index]
        example = self._decode_example(index)
        original = example.image
        degradation = Degradation(source.blur, self.preprocess) if source.blur else None
        oversampling = BLUR_OVERSAMPLING if degradation else OVERSAMPLING
        can_downscale = degradation is None or degradation.supports_downscaling
        image = self._downscale_image(original, oversampling) if can_downscale else original
        example = replace(example, image=image, original_size=original.shape[:2])
        if self.appends_sharp:
            assert source.sharp is not None
            if source.sharp is not source.sample:
                sharp = self._mask_unlabeled_regions(index, source.sharp.image)
                image = self._downscale_image(sharp, oversampling) if can_downscale else sharp
            example = replace(example, sharp=image)
        if degradation:
            example = degradation.add_statistics(example, original, create_rng("statistics", source.sample.id))
        return example

    def _downscale_image(self, image: Pixels, oversampling: float) -> Pixels:
        resize = self.geometry.resize
        scale = oversampling * (resize / min(image.shape[:2]) if resize else self.geometry.scale)
        # Bicubic weights have zero variance, so they add little to the blur of the patch's bilinear resize.
        return _downscale_pixels(image, scale, "bicubic")


class DensePatchSampler(PatchSampler):
    """Samples patches with a per-pixel target, which keeps the image's original scale. A subclass decodes it."""

    def plan_patch(
        self, rng: np.random.Generator, index: int, patch_size: int, recipe: Recipe | None
    ) -> tuple[PatchPlan, Pixels]:
        example = self.load_example(index)
        assert example.target is not None
        image_size = example.original_size
        window_size = max(image_size) if self.geometry.resize else max(1, round(patch_size / self.geometry.scale))
        center = _sample_center(rng, example, window_size)
        warp = sample_warp(rng, recipe.warp) if recipe and recipe.warp else None

        scaled_size = tuple(round(max(window_size * scale, 1)) for scale in example.axis_scales)
        ranges, target_ranges = [], []
        for axis, scale in enumerate(example.axis_scales):
            # The image's range comes first, since its grid is the coarser one. The target's is centered on it.
            start = (center[axis] - window_size // 2) * scale
            ranges.append(_create_range(start, scaled_size[axis], example.image.shape[axis]))
            target_start = (ranges[axis].start + ranges[axis].stop) / 2 / scale - window_size / 2
            target_ranges.append(_create_range(target_start, window_size, image_size[axis]))
        window = ranges[0], ranges[1]
        target_window = target_ranges[0], target_ranges[1]
        windows = self.plan_windows(rng, index, window, warp)
        target = apply_warp(example.target, warp, target_window)[target_window].copy()
        if self.geometry.resize:
            return _create_plan(windows, patch_size), resize_pixels(target, patch_size, patch_size)
        return _create_plan(windows, patch_size, scaled_size), _pad_pixels(target, window_size, window_size)

    def transform_target(self, target: Pixels, patch_size: int, rotation: int, flip: int) -> Pixels:
        return _rotate_pixels(target, rotation, flip)

    def _downscale_image(self, image: Pixels, oversampling: float) -> Pixels:
        """Resize as inference does, if a patch then needs no further resizing."""
        if self.geometry.resize:
            return super()._downscale_image(image, oversampling)
        return _downscale_pixels(image, self.geometry.scale, "bilinear")


class WholeImageSampler(PatchSampler):
    """Samples the whole image, or with augmentation at least 70% of each side, with the image's label."""

    def plan_patch(
        self, rng: np.random.Generator, index: int, patch_size: int, recipe: Recipe | None
    ) -> tuple[PatchPlan, Any]:
        image_size = self.load_example(index).image.shape[:2]
        crop_size = image_size
        if recipe and recipe.augment:
            crop_size = tuple(math.ceil(length * rng.uniform(0.7, 1)) for length in image_size)
        rows, columns = (
            _create_range(int(rng.integers(length - size + 1)), size, length)
            for size, length in zip(crop_size, image_size, strict=True)
        )
        window = rows, columns
        return _create_plan(self.plan_windows(rng, index, window), patch_size), self.examples[index].sample.label


def _sample_center(rng: np.random.Generator, example: DecodedExample, window_size: int) -> list[int]:
    """Sample a row and a column at the original scale, usually near a pixel of a random class."""
    center = [int(rng.integers(length)) for length in example.original_size]
    if example.class_locations and rng.random() < CLASS_CENTERED_FRACTION:
        locations = example.class_locations[int(rng.integers(len(example.class_locations)))]
        location = locations[rng.integers(len(locations))].tolist()
        center = [coordinate + int(rng.integers(-window_size, window_size)) // 3 for coordinate in location]
    return center


def _create_range(start: float, size: int, axis_length: int) -> slice:
    """Return the range of at most `size` indices within an axis that begins nearest to `start`."""
    size = min(size, axis_length)
    first_index = min(max(round(start), 0), axis_length - size)
    return slice(first_index, first_index + size)


def _create_plan(
    windows: list[PlannedWindow], patch_size: int, padded_size: tuple[int, ...] | None = None
) -> PatchPlan:
    return PatchPlan(patch_size, [Region(windows, (patch_size, patch_size), padded_size=padded_size)])


def _downscale_pixels(image: Pixels, scale: float, mode: str) -> Pixels:
    if scale > MAX_DOWNSCALED_FRACTION:
        return image
    return resize_pixels(image, *InputGeometry(scale).get_size(*image.shape[:2]), mode)


def _rotate_pixels(pixels: Pixels, rotation: int, flip: int) -> Pixels:
    row_step, column_step, is_transposed = decompose_rotation(rotation, flip)
    pixels = pixels[::row_step, ::column_step]
    if is_transposed:
        pixels = pixels.swapaxes(0, 1)
    # NumPy copies whole planes several times faster than the bands of each pixel.
    return pixels if pixels.ndim == 2 else np.stack(list(pixels.transpose(2, 0, 1)), -1)


def _pad_pixels(pixels: Pixels, height: int, width: int) -> Pixels:
    if pixels.shape[:2] == (height, width):
        return pixels
    padding = [(0, height - pixels.shape[0]), (0, width - pixels.shape[1])]
    if pixels.ndim == 2:
        return np.pad(pixels, padding, constant_values=IGNORE)
    return np.pad(pixels, [*padding, (0, 0)], "symmetric")
