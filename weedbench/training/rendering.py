"""Rendering of planned patches on the training device: blur, resizing, composition and rotation.

The host cuts 8-bit windows and draws every random parameter. Nothing here reads a value back from the device.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from weedbench.data.sample import Pixels
from weedbench.errors import WeedbenchError
from weedbench.models.input_geometry import DETECTOR_PAD_VALUE
from weedbench.training.resizing import resize_planes
from weedbench.training.transfer import upload_arrays

MAX_BATCH_VALUES = 2**24  # of the windows that are blurred together; it bounds the memory for large images
MAX_CPU_BATCH_VALUES = 2**16  # a larger batch would exceed the CPU cache


@dataclass(frozen=True)
class PlannedWindow:
    """A window of an image, as the `inputs` of a blur's `blur_batch`. Without that, `inputs["pixels"]` is final."""

    size: tuple[int, ...]  # height and width
    inputs: dict[str, Any]
    blur_batch: Callable[[dict[str, Any], np.random.Generator], Tensor] | None = None

    @classmethod
    def from_pixels(cls, pixels: Pixels) -> "PlannedWindow":
        return cls(pixels.shape[:2], {"pixels": pixels})

    @property
    def arrays(self) -> dict[str, NDArray[Any]]:
        return {name: value for name, value in self.inputs.items() if isinstance(value, np.ndarray)}

    def copy_views(self) -> "PlannedWindow":
        """Return the window without views, each of which would keep a whole image or a memory map alive."""
        copies = {name: array.copy() for name, array in self.arrays.items() if not array.flags.owndata}
        return replace(self, inputs=self.inputs | copies) if copies else self

    @property
    def batch_key(self) -> Hashable:
        """Equal for the windows that can share a call of `blur_batch`."""
        values = [(name, None if isinstance(value, np.ndarray) else value) for name, value in self.inputs.items()]
        return self.blur_batch, *values


@dataclass(frozen=True)
class Region:
    """A rectangle of a patch. All pairs are (row, column)."""

    windows: list[PlannedWindow]  # of one size; their bands are concatenated
    size: tuple[int, int]  # to which the windows are resized
    corner: tuple[int, int] = (0, 0)
    padded_size: tuple[int, ...] | None = None  # to which the windows are first extended by reflection


@dataclass(frozen=True)
class PatchPlan:
    size: int
    regions: list[Region]  # pixels outside them get `DETECTOR_PAD_VALUE`
    brightness: float = 1.0


def render_patches(plans: Iterable[PatchPlan], rng: np.random.Generator, device: str) -> list[Tensor]:
    """Return a C x H x W uint8 tensor for each plan. `plans` is consumed lazily, and `rng` is not advanced."""
    (noise_rng,) = rng.spawn(1)
    patches = []
    for chunk in _split_plans(plans, MAX_CPU_BATCH_VALUES if device == "cpu" else MAX_BATCH_VALUES):
        rendered = iter(render_windows([window for plan in chunk for window in _list_windows(plan)], noise_rng, device))
        patches += [_compose_patch(plan, rendered) for plan in chunk]
    return patches


def render_windows(windows: Sequence[PlannedWindow], rng: np.random.Generator, device: str) -> list[Tensor]:
    """Return a C x H x W uint8 tensor for each window. Windows with the same `batch_key` are blurred together."""
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for index, window in enumerate(windows):
        groups[window.batch_key].append(index)
    rendered = {}
    for indices in groups.values():
        batch = _blur_windows([windows[index] for index in indices], rng, device).permute(0, 3, 1, 2)
        for index, planes in zip(indices, batch.unbind(), strict=True):
            height, width = windows[index].size
            rendered[index] = planes if planes.shape[1:] == (height, width) else planes[:, :height, :width]
    return [rendered[index] for index in range(len(windows))]


def decompose_rotation(rotation: int, flip: int) -> tuple[int, int, bool]:
    """Express a vertical flip, if `flip` is -1, followed by `rotation` quarter turns counterclockwise.

    Returns:
        The step, 1 or -1, along the rows and along the columns, and whether a transposition follows.
    """
    return -flip if rotation in (2, 3) else flip, -1 if rotation in (1, 2) else 1, rotation % 2 == 1


def rotate_planes(planes: Tensor, rotation: int, flip: int) -> Tensor:
    """Flip and rotate C x H x W `planes`. See `decompose_rotation`."""
    *steps, is_transposed = decompose_rotation(rotation, flip)
    if axes := [axis for axis, step in enumerate(steps, 1) if step == -1]:
        planes = planes.flip(axes)
    return planes.mT if is_transposed else planes


def stack_patches(patches: Sequence[Tensor]) -> Tensor:
    """Stack C x H x W patches to a contiguous B x H x W x C batch."""
    return torch.stack([patch.permute(1, 2, 0) for patch in patches]).contiguous()


def _list_windows(plan: PatchPlan) -> list[PlannedWindow]:
    return [window for region in plan.regions for window in region.windows]


def _split_plans(plans: Iterable[PatchPlan], max_value_count: int) -> Iterator[list[PatchPlan]]:
    """Yield consecutive plans as soon as one more of their size would exceed `max_value_count` after padding."""
    chunk: list[PatchPlan] = []
    value_counts = []
    for plan in plans:
        chunk.append(plan)
        value_counts += [sum(array.size for array in window.arrays.values()) for window in _list_windows(plan)]
        if (len(value_counts) + 1) * max(value_counts) > max_value_count:
            yield chunk
            chunk, value_counts = [], []
    if chunk:
        yield chunk


def _blur_windows(windows: Sequence[PlannedWindow], rng: np.random.Generator, device: str) -> Tensor:
    first = windows[0]
    tensors = {name: upload_arrays([window.inputs[name] for window in windows], device) for name in first.arrays}
    if first.blur_batch is None:
        return tensors["pixels"]
    batch = first.blur_batch(first.inputs | tensors, rng)
    min_size = tuple(map(max, zip(*(window.size for window in windows), strict=True)))
    is_batch = isinstance(batch, Tensor) and (batch.ndim, batch.dtype) == (4, torch.uint8)
    if not is_batch or len(batch) != len(windows) or batch.shape[1] < min_size[0] or batch.shape[2] < min_size[1]:
        raise WeedbenchError(
            f"blur_batch must return a B x H x W x C uint8 tensor, with B={len(windows)} and H x W at least {min_size}"
        )
    return batch


def _compose_patch(plan: PatchPlan, rendered_windows: Iterator[Tensor]) -> Tensor:
    parts = [_fit_region(region, [next(rendered_windows) for _ in region.windows]) for region in plan.regions]
    patch = parts[0]
    if patch.shape[1:] != (plan.size, plan.size):
        patch = patch.new_full((plan.size, plan.size, len(patch)), DETECTOR_PAD_VALUE).permute(2, 0, 1)
        for region, part in zip(plan.regions, parts, strict=True):
            (top, left), (height, width) = region.corner, region.size
            patch[:, top : top + height, left : left + width] = part
    if plan.brightness == 1:
        return patch
    return patch.float().mul_(plan.brightness).clamp_(max=255).short().byte()  # int16 is the faster route


def _fit_region(region: Region, windows: list[Tensor]) -> Tensor:
    planes = torch.cat(windows) if len(windows) > 1 else windows[0]
    for axis, length in enumerate(region.padded_size or (), 1):
        if planes.shape[axis] < length:
            period = torch.cat([planes, planes.flip(axis)], axis)
            planes = torch.cat([period] * math.ceil(length / period.shape[axis]), axis).narrow(axis, 0, length)
    return resize_planes(planes, *region.size)
