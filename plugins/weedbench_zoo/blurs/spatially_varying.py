"""Spatially varying blurs. Each pixel is averaged along its own motion vector, which is centered on the pixel."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from weedbench_zoo.blurs.camera import Camera, CameraBlur, PatchInputs, Planes, Statistics
from weedbench_zoo.blurs.kernels import MAX_KERNEL_SIZE, require_non_negative
from weedbench_zoo.blurs.motion_fields import MotionField, RotationField, Vectors, WindField, stack_components
from weedbench_zoo.blurs.windows import ImageSource, Pixels, Window, read_padded_window

ROWS_PER_CHUNK = 512
MIN_GUST_SIZE = 4
MAX_ROTATION_DEGREES = 15  # motion vectors are straight, which approximates only short arcs

# A training patch takes widely spaced samples along a long motion, and closes their gaps in a second pass.
MAX_SINGLE_PASS_LENGTH = 5  # pixels
SECOND_PASS_SAMPLE_COUNT = 3
SECOND_PASS_SPACING = 1.5  # pixels, at most
FIRST_PASS_MARGIN = 3  # pixels around the window: two for the second pass, and one for the sharpening
BILINEAR_VARIANCE = 1 / 6  # in square pixels: the mean blur of bilinear interpolation along one axis


@dataclass(frozen=True)
class MotionFieldBlur(CameraBlur):
    field: MotionField
    reach: int | None = None

    def compute_image_intensities(self, image: Pixels, rng: np.random.Generator) -> Planes:
        x, y = torch.broadcast_tensors(*self.field.sample_image_vectors(rng, image))
        sample_count = 2 * math.ceil(stack_components(x, y).norm(dim=-1).max().item() / 2) + 1
        source = torch.from_numpy(np.ascontiguousarray(image.transpose(2, 0, 1), np.float32))[None]
        total = torch.zeros_like(source)
        for top in range(0, len(image), ROWS_PER_CHUNK):
            chunk = np.s_[..., top : top + ROWS_PER_CHUNK, :]
            vectors = x[chunk], y[chunk]
            _add_samples(total[chunk], source, (top, 0), vectors, _list_time_offsets(sample_count), "reflection")
        return total.div_(sample_count)[0].numpy()

    def sample_patch_inputs(
        self, image: ImageSource, rng: np.random.Generator, window: Window, scale: float, statistics: Statistics
    ) -> PatchInputs:
        rows, columns = (slice(axis.start - FIRST_PASS_MARGIN, axis.stop + FIRST_PASS_MARGIN) for axis in window)
        arrays, max_length = self.field.sample_arrays(rng, image, (rows, columns), scale)
        has_two_passes = self.field.is_smooth and max_length > MAX_SINGLE_PASS_LENGTH
        spacing = SECOND_PASS_SAMPLE_COUNT * SECOND_PASS_SPACING if has_two_passes else 1
        side_count = max(math.ceil((max_length / spacing - 1) / 2), 1)  # samples on each side of the pixel
        margin = FIRST_PASS_MARGIN + math.ceil(side_count * spacing)
        return {
            **arrays,
            "pixels": read_padded_window(image, window, margin, margin, mode="symmetric"),
            "margin": margin,
            "sample_count": 2 * side_count + 1,
            "has_two_passes": has_two_passes,
            "scale": scale,
        }

    def compute_batch_intensities(self, planes: Tensor, inputs: dict[str, Any]) -> Tensor:
        x, y = self.field.compute_vectors(inputs)
        sample_count = inputs["sample_count"]
        planes = _average_along_motion(planes, inputs["margin"] - FIRST_PASS_MARGIN, (x, y), sample_count, 1)
        passes = [(sample_count, 1.0)]
        if inputs["has_two_passes"]:
            passes.append((SECOND_PASS_SAMPLE_COUNT, 1 / sample_count))
            vectors = _crop_margin(x, FIRST_PASS_MARGIN - 1), _crop_margin(y, FIRST_PASS_MARGIN - 1)
            planes = _average_along_motion(planes, FIRST_PASS_MARGIN - 1, vectors, *passes[1])
        else:
            planes = _crop_margin(planes, FIRST_PASS_MARGIN - 1)
        x_variances, y_variances = (
            _compute_excess_variances(_crop_margin(component, FIRST_PASS_MARGIN).abs(), passes, inputs["scale"])
            for component in (x, y)
        )
        return _sharpen_planes(planes, x_variances, y_variances)


def _list_time_offsets(sample_count: int) -> list[float]:
    return [(index + 0.5) / sample_count - 0.5 for index in range(sample_count)]


def _add_samples(
    total: Tensor, source: Tensor, corner: tuple[int, int], vectors: Vectors, time_offsets: list[float], padding: str
) -> None:
    """Add `source` at each of `time_offsets` along `vectors` to `total`, which starts at `corner` (row, column)."""
    pixel_height, pixel_width = (2 / length for length in source.shape[2:])  # grid_sample's coordinates span [-1, 1]
    rows, columns = (
        torch.arange(start + 0.5, start + length, device=source.device)
        for start, length in zip(corner, total.shape[2:], strict=True)
    )
    centers = stack_components(columns * pixel_width - 1, rows[:, None] * pixel_height - 1)
    motion = stack_components(vectors[0] * pixel_width, vectors[1] * pixel_height)[:, 0]
    for time_offset in time_offsets:
        total += F.grid_sample(source, centers.add(motion, alpha=time_offset), "bilinear", padding, align_corners=False)


def _average_along_motion(planes: Tensor, margin: int, vectors: Vectors, sample_count: int, duration: float) -> Tensor:
    """Average an odd number of samples over the fraction `duration` of each vector, and crop `margin`."""
    total = _crop_margin(planes, margin).clone()  # the central sample needs no interpolation
    time_offsets = [duration * offset for offset in _list_time_offsets(sample_count) if offset]
    _add_samples(total, planes, (margin, margin), vectors, time_offsets, "border")
    return total.div_(sample_count)


def _crop_margin(maps: Tensor, margin: int) -> Tensor:
    """Crop the last two axes, except one of length 1, which is broadcast."""
    rows, columns = (slice(margin, -margin) if length > 1 else slice(None) for length in maps.shape[2:])
    return maps[..., rows, columns]


def _compute_excess_variances(lengths: Tensor, passes: list[tuple[int, float]], scale: float) -> Tensor:
    """Return the blur that interpolation adds along one axis in `passes`, beyond what it adds to a test image."""
    # A motion shorter than a pixel stays near the pixel's center, where interpolation blurs less.
    variances = lengths.clamp(max=4 * BILINEAR_VARIANCE * scale).mul_(-scale / 4)
    for sample_count, duration in passes:
        max_variance = BILINEAR_VARIANCE * (sample_count - 1) / sample_count
        variances.add_(lengths.clamp(max=4 * max_variance / duration), alpha=duration / 4)
    return variances


def _sharpen_planes(planes: Tensor, x_variances: Tensor, y_variances: Tensor) -> Tensor:
    """Undo a small blur with these variances, and crop a margin of one pixel."""
    sharpened = planes[..., 1:-1, 1:-1] * (x_variances + y_variances).add_(1)
    sharpened.addcmul_(planes[..., 1:-1, :-2] + planes[..., 1:-1, 2:], x_variances, value=-0.5)
    return sharpened.addcmul_(planes[..., :-2, 1:-1] + planes[..., 2:, 1:-1], y_variances, value=-0.5)


def build_wind_blur(
    length: float = 20.0, gust: int = 96, severity: float = 1.0, noise: float = 0.0, jpeg: int | None = None
) -> MotionFieldBlur:
    """Build a smooth random motion field of up to `length` pixels, with a correlation length of about `gust` pixels."""
    require_non_negative(length=length, severity=severity)
    max_length = severity * length
    if gust < MIN_GUST_SIZE:
        raise ValueError(f"gust must be at least {MIN_GUST_SIZE}, got {gust}")
    if max_length > MAX_KERNEL_SIZE:
        raise ValueError(f"severity * length must be at most {MAX_KERNEL_SIZE} pixels, got {max_length}")
    return MotionFieldBlur(Camera(noise, jpeg), WindField(max_length, gust), reach=math.ceil(max_length / 2) + 1)


def build_rotation_blur(
    degrees: float = 1.5, severity: float = 1.0, noise: float = 0.0, jpeg: int | None = None
) -> MotionFieldBlur:
    """Build the blur of a camera that rotates by `degrees` about a random point in the central half of the image."""
    require_non_negative(degrees=degrees, severity=severity)
    angle = severity * degrees
    if angle > MAX_ROTATION_DEGREES:
        raise ValueError(f"severity * degrees must be at most {MAX_ROTATION_DEGREES}, got {angle}")
    return MotionFieldBlur(Camera(noise, jpeg), RotationField(math.radians(angle)))
