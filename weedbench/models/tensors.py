"""Conversion between 8-bit images and float tensors."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from weedbench.data.sample import Pixels


def to_tensor(images: Pixels, device: str = "cpu") -> Tensor:
    """Convert one image or a stack of images to a channels-last float32 batch in [0, 1]."""
    batch = torch.from_numpy(np.array(images, ndmin=4, order="C"))
    return batch.to(device).permute(0, 3, 1, 2).float().div_(255)


def quantize_batch(batch: Tensor) -> Tensor:
    """Convert a B x C x H x W batch to B x H x W x C uint8 on its device, clipping it to [0, 1]."""
    return batch.clamp(0, 1).mul_(255).round_().byte().permute(0, 2, 3, 1)


def resize_maps(maps: Tensor, size: tuple[int, ...]) -> Tensor:
    """Resize a B x C x H x W batch bilinearly, with antialiasing when downsampling."""
    if maps.shape[2:] == size:
        return maps
    return F.interpolate(maps, size, mode="bilinear", antialias=size[0] < maps.shape[2] or size[1] < maps.shape[3])
