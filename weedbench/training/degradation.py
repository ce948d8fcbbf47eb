"""On-the-fly blur and preprocessing of a patch, on as few pixels as the blur and the preprocessor allow.

`BlurAttributes` and `PreprocessorAttributes` in `plugins/protocols.py` describe the optional attributes read here.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from weedbench.data.blur import apply_blur
from weedbench.data.sample import Pixels
from weedbench.training.examples import DecodedExample
from weedbench.training.rendering import PlannedWindow
from weedbench.training.warp import WarpedArray, Window

FULL_WINDOW: Window = (slice(None), slice(None))


@dataclass(frozen=True)
class Degradation:
    blur: Any
    preprocess: Callable[[Pixels], Pixels] | None

    @property
    def supports_downscaling(self) -> bool:
        if self.preprocess and not hasattr(self.preprocess, "process_patch"):
            return False
        return hasattr(self.blur, "blur_patch") and not getattr(self.blur, "requires_full_resolution", False)

    def add_statistics(self, example: DecodedExample, original: Pixels, rng: np.random.Generator) -> DecodedExample:
        """Add the whole-image statistics that patches need. `original` is `example.image` before downscaling."""
        if hasattr(self.blur, "compute_image_statistics"):
            example = replace(example, blur_statistics=self.blur.compute_image_statistics(original))
        if self.preprocess and hasattr(self.preprocess, "compute_image_statistics"):
            blurred = self._blur_window(example, example.image, rng, _get_bounds(example.image))
            example = replace(example, preprocess_statistics=self.preprocess.compute_image_statistics(blurred))
        return example

    def plan_window(
        self, example: DecodedExample, image: Pixels | WarpedArray, rng: np.random.Generator, window: Window
    ) -> PlannedWindow:
        """Leave the blur of `window` to the training device if the blur allows it and no preprocessor follows."""
        if self.preprocess is None and hasattr(self.blur, "prepare_patch"):
            inputs = self.blur.prepare_patch(image, rng, window, example.scale, example.blur_statistics)
            if inputs is not None:
                return PlannedWindow(tuple(axis.stop - axis.start for axis in window), inputs, self.blur.blur_batch)
        return PlannedWindow.from_pixels(self._degrade_window(example, image, rng, window))

    def _degrade_window(
        self, example: DecodedExample, image: Pixels | WarpedArray, rng: np.random.Generator, window: Window
    ) -> Pixels:
        """Return `window` of `image`, which is `example.image` or a warp of it, blurred and then preprocessed."""
        if self.preprocess is None:
            return self._blur_window(example, image, rng, window)
        # A warp would move pixels away from the statistics of their surroundings.
        if hasattr(self.preprocess, "process_patch") and not isinstance(image, WarpedArray):
            patch = self._blur_window(example, image, rng, window)
            return self.preprocess.process_patch(patch, window, image.shape[:2], example.preprocess_statistics)
        return self.preprocess(self._blur_window(example, image, rng, _get_bounds(image)))[window]

    def _blur_window(
        self, example: DecodedExample, image: Pixels | WarpedArray, rng: np.random.Generator, window: Window
    ) -> Pixels:
        if hasattr(self.blur, "blur_patch"):
            return self.blur.blur_patch(image, rng, window, example.scale, example.blur_statistics)
        region = FULL_WINDOW
        if (radius := getattr(self.blur, "reach", None)) is not None:
            rows, columns = window
            top = max(rows.start - radius, 0)
            left = max(columns.start - radius, 0)
            region = np.s_[top : rows.stop + radius, left : columns.stop + radius]
            window = np.s_[rows.start - top : rows.stop - top, columns.start - left : columns.stop - left]
        if hasattr(self.blur, "compute_blurred_window"):
            return self.blur.compute_blurred_window(image[region], rng, window)
        return apply_blur(self.blur, image[region], rng)[window]


def _get_bounds(image: Pixels | WarpedArray) -> Window:
    return slice(0, image.shape[0]), slice(0, image.shape[1])
