"""Resampling of an image to the training images' millimetres per pixel, and of the outputs back to its pixels."""

import logging
import math
from dataclasses import dataclass

import numpy as np

from weedbench.data.images import MAX_PIXELS
from weedbench.data.sample import Pixels
from weedbench.errors import WeedbenchError
from weedbench.tasks.base import Outputs
from weedbench.training.resizing import resize_pixels

logger = logging.getLogger(__name__)

PixelSize = float | tuple[float, float]
"""The millimetres per pixel: one number, or a pixel's height and width."""

Scale = tuple[float, float]
"""The factors by which a height and a width are multiplied."""

UNIT_SCALE = (1.0, 1.0)
SCALE_TOLERANCE = 0.05  # a smaller mismatch does less harm than interpolation
MIN_SCALE = 1 / 16
MAX_SCALE = 32
MAX_RELIABLE_SCALE = 4  # a larger enlargement logs a warning


@dataclass(frozen=True)
class Scaler:
    """Decides how inputs are resampled.

    Attributes:
        trained_gsd_mm: The millimetres per pixel of the training images. If unknown, pixels are only made square.
        is_enabled: False without a model, or with one that resizes every image to a fixed size.
    """

    trained_gsd_mm: float | None
    is_enabled: bool

    def compute_scale(self, gsd_mm: PixelSize | None) -> Scale:
        """Return the scale for an input with `gsd_mm`."""
        if gsd_mm is None or not self.is_enabled:
            return UNIT_SCALE
        height_mm, width_mm = _split_pixel_size(gsd_mm)
        target_mm = self.trained_gsd_mm or min(height_mm, width_mm)
        scale = height_mm / target_mm, width_mm / target_mm
        if not all(MIN_SCALE <= factor <= MAX_SCALE for factor in scale):
            raise WeedbenchError(
                f"{_format_pair((height_mm, width_mm))} mm per pixel is too far from the model's {target_mm:.3g}: the "
                f"limits are {1 / MIN_SCALE:g} times finer and {MAX_SCALE} times coarser. Use a model trained at a "
                f"similar scale, or pass --gsd-mm {target_mm:.4g} to predict without resampling"
            )
        return UNIT_SCALE if all(abs(factor - 1) <= SCALE_TOLERANCE for factor in scale) else scale

    def build_columns(self, gsd_mm: PixelSize | None) -> dict[str, float]:
        """Return the columns `gsd_mm` and `scale`: geometric means, if a pixel is not square."""
        if gsd_mm is None:
            return {}
        pairs = {"gsd_mm": _split_pixel_size(gsd_mm), "scale": self.compute_scale(gsd_mm)}
        return {name: float(f"{math.sqrt(math.prod(pair)):.6g}") for name, pair in pairs.items()}

    def log_scale(self, name: str, gsd_mm: PixelSize | None) -> None:
        """Log how the input `name` is resampled, or why it is not."""
        trained = self.trained_gsd_mm
        if gsd_mm is None:
            if trained and self.is_enabled:
                logger.info("the model was trained at %.3g mm per pixel; for another scale, pass --gsd-mm", trained)
            return
        scale = self.compute_scale(gsd_mm)
        action = "not resampled" if scale == UNIT_SCALE else f"resampled by a factor of {_format_pair(scale)}"
        message = f"{name}: {_format_pair(_split_pixel_size(gsd_mm))} mm per pixel, {action}"
        if not self.is_enabled:
            logger.info("%s, since the pipeline has no model with a fixed scale", message)
        elif trained is None:
            logger.warning("%s: the run's dataset declares no gsd_mm, so the model's scale is unknown", message)
        elif scale == UNIT_SCALE:
            logger.info("%s, since the model was trained at %.3g mm", message, trained)
        elif max(scale) > MAX_RELIABLE_SCALE:
            logger.warning("%s for the model's %.3g mm; the detail that it learned is missing", message, trained)
        else:
            logger.info("%s for the model's %.3g mm", message, trained)


def compute_resampled_size(size: tuple[int, ...], scale: Scale) -> tuple[int, int]:
    """Return the height and width of an image after resampling."""
    height, width = (max(round(length * factor), 1) for length, factor in zip(size, scale, strict=True))
    if height * width > MAX_PIXELS:
        raise WeedbenchError(f"resampled to {width}x{height}, the image exceeds {MAX_PIXELS // 10**6} megapixels")
    return height, width


def _split_pixel_size(gsd_mm: PixelSize) -> tuple[float, float]:
    """Validate `gsd_mm`, and return a pixel's height and width."""
    height_mm, width_mm = gsd_mm if isinstance(gsd_mm, tuple) else (gsd_mm, gsd_mm)
    if not (0 < height_mm < math.inf and 0 < width_mm < math.inf):
        raise WeedbenchError(f"gsd_mm must be a positive number of millimetres per pixel, got {gsd_mm}")
    return height_mm, width_mm


def _format_pair(values: tuple[float, float]) -> str:
    """Format a vertical and a horizontal value as width x height, or as one value if they look the same."""
    return " x ".join(dict.fromkeys(f"{value:.3g}" for value in reversed(values)))


def resize_planes(planes: Pixels, size: tuple[int, ...], region: tuple[slice, slice] = np.s_[:, :]) -> Pixels:
    """Return `region` of planes that are resized to `size` by taking the nearest pixel."""
    rows, columns = (
        ((2 * np.arange(length) + 1) * source_length // (2 * length))[axis]
        for source_length, length, axis in zip(planes.shape[-2:], size, region, strict=True)
    )
    if len(rows) < len(columns):  # the narrower selection comes first
        return planes.take(rows, -2).take(columns, -1)
    return planes.take(columns, -1).take(rows, -2)


def resize_outputs(outputs: Outputs, source_size: tuple[int, ...], size: tuple[int, ...]) -> Outputs:
    """Convert the outputs for an image of `source_size` to the pixel coordinates of `size`."""
    converters = {
        "restored": lambda image: resize_pixels(image, size[0], size[1]),
        "mask": lambda mask: resize_planes(mask, size),
        "probabilities": lambda planes: resize_planes(planes, size),  # so that they still agree with the mask
        "boxes": lambda boxes: (boxes * ([size[1] / source_size[1], size[0] / source_size[0]] * 2)).round(2),
    }
    return {name: converters[name](value) if name in converters else value for name, value in outputs.items()}
