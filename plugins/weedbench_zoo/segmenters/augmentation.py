"""SteadyNet's training steps, which augment each batch on the training device.

They rotate and zoom patches only if `Recipe.augment` is true.
"""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from weedbench import IGNORE, TrainingStep

# Each factor is sampled log-uniformly between 1 / MAX and MAX.
MAX_ZOOM = 1.25
MAX_BRIGHTNESS_GAIN = 1.3
MAX_CHANNEL_GAIN = 1.06

COVERED_OPACITY = 0.75  # above it, the pasted margin replaces the label beneath


def _sample_factors(max_factor: float, shape: tuple[int, ...], device: torch.device) -> Tensor:
    return max_factor ** (2 * torch.rand(shape, device=device) - 1)


class ColorJitterStep(TrainingStep):
    """Scales the brightness and each color channel of every patch by random factors."""

    color_strength = 1.0  # the exponent of those factors

    def forward(self, images: Tensor, targets: Any, step: int) -> Tensor:
        brightness_gains = _sample_factors(MAX_BRIGHTNESS_GAIN, (len(images), 1, 1, 1), images.device)
        channel_gains = _sample_factors(MAX_CHANNEL_GAIN, (*images.shape[:2], 1, 1), images.device)
        images = (images * brightness_gains**self.color_strength * channel_gains**self.color_strength).clamp(0, 1)
        return super().forward(images, targets, step)


class AffineColorJitterStep(ColorJitterStep):
    """Rotates every patch by any angle and zooms it before the color jitter. Top-down images have no orientation."""

    def forward(self, images: Tensor, targets: Any, step: int) -> Tensor:
        if self.recipe.augment:
            images, targets = _transform_affine(images, targets, targets.shape[1:], MAX_ZOOM)
        return super().forward(images, targets, step)


class CopyPasteStep(ColorJitterStep):
    """Also pastes each patch's plants into the next patch, which raises the fraction of foreground pixels.

    It samples one label per input pixel. For a light network, full-size labels would take half of the step's time.
    """

    max_zoom = MAX_ZOOM
    paste_radius = 3  # in input pixels

    def forward(self, images: Tensor, targets: Any, step: int) -> Tensor:
        if self.recipe.augment:
            images, masks = _transform_affine(images, targets, images.shape[2:], self.max_zoom)
        else:
            masks = F.interpolate(targets[:, None].float(), images.shape[2:], mode="nearest-exact")[:, 0].long()
        return super().forward(*paste_plants(images, masks, self.paste_radius), step)


def _transform_affine(images: Tensor, masks: Tensor, mask_size: torch.Size, max_zoom: float) -> tuple[Tensor, Tensor]:
    angles = 2 * math.pi * torch.rand(len(images), device=images.device)
    zooms = _sample_factors(max_zoom, (len(images),), images.device)
    cosines = zooms * angles.cos()
    sines = zooms * angles.sin()
    zeros = torch.zeros_like(cosines)
    matrices = torch.stack([cosines, -sines, zeros, sines, cosines, zeros], 1).view(-1, 2, 3)

    def sample_maps(maps: Tensor, size: torch.Size, mode: str) -> Tensor:
        grid = F.affine_grid(matrices, [*maps.shape[:2], *size], align_corners=False)
        return F.grid_sample(maps, grid, mode, "reflection", align_corners=False)

    transformed_masks = sample_maps(masks[:, None].float(), mask_size, "nearest")[:, 0].long()
    return sample_maps(images, images.shape[2:], "bilinear"), transformed_masks


def paste_plants(images: Tensor, masks: Tensor, radius: int) -> tuple[Tensor, Tensor]:
    """Blend the foreground of each patch into the next. The opacity falls to 0 at `2 * radius` pixels from it."""
    source_images = images.roll(1, 0)
    source_masks = masks.roll(1, 0)
    is_plant = (source_masks != 0) & (source_masks != IGNORE)
    is_near_plant = _apply_box_filter(is_plant, radius) > 0
    opacities = _apply_box_filter(is_near_plant, radius)
    pasted_masks = torch.where(opacities > COVERED_OPACITY, source_masks, masks)
    return images.lerp(source_images, opacities[:, None]), pasted_masks


def _apply_box_filter(masks: Tensor, radius: int) -> Tensor:
    """Return the fraction of true pixels within `radius` of each pixel, for B x H x W masks."""
    size = 2 * radius + 1
    maps = masks[None].to(torch.float32, memory_format=torch.channels_last)  # pooling is vectorized over channels
    row_means = F.avg_pool2d(maps, (1, size), 1, (0, radius), count_include_pad=False)
    return F.avg_pool2d(row_means, (size, 1), 1, (radius, 0), count_include_pad=False)[0]
