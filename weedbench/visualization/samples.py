"""A test image with its prediction, and the choice of the window to show."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from weedbench.data.sample import IGNORE, Pixels, Sample
from weedbench.data.scheme import describe_variants
from weedbench.utils.band_names import RGB_BANDS
from weedbench.visualization.false_color import convert_to_rgb

Window = tuple[slice, slice]

FULL_WINDOW: Window = (slice(None), slice(None))
PANEL_SIZE = 320


@dataclass(frozen=True)
class VisualizationSample:
    sample: Sample
    images: dict[str, Pixels]  # by view name, from the sharp image to the model's input
    prediction: Any
    class_roles: list[str]  # "background", "crop" or "weed" for each class
    bands: tuple[str, ...] = RGB_BANDS  # of `images`
    as_captured: bool = False  # whether the `sharp` view has real blur

    def get_view_title(self, name: str) -> str:
        return describe_variants(name, self.as_captured)

    @cached_property
    def rgb_images(self) -> dict[str, Pixels]:
        """`images`, converted for display."""
        return {name: convert_to_rgb(image, self.bands) for name, image in self.images.items()}

    @cached_property
    def mask(self) -> Pixels | None:
        return self.sample.mask

    @property
    def model_input(self) -> Pixels:
        """The last of `rgb_images`."""
        return list(self.rgb_images.values())[-1]


def find_informative_window(sample: VisualizationSample, size: tuple[int, int]) -> Window:
    """Return the window of `size` with the most balanced classes or, without a mask, the highest contrast."""
    sharp = sample.images["sharp"]

    def score_window(window: Window) -> float:
        if sample.mask is None:
            return float(sharp[window][::4, ::4].std())
        return float(np.sqrt(np.bincount(sample.mask[window][::4, ::4].ravel())[:IGNORE]).sum())

    row_spans, column_spans = (
        [slice(start, start + extent) for start in range(0, max(length - extent, 0) + 1, extent // 3)]
        for length, extent in zip(sharp.shape, size, strict=False)
    )
    return max(product(row_spans, column_spans), key=score_window)
