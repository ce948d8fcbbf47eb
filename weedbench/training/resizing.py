"""Resizing of 8-bit images with any number of bands, and of masks."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from weedbench.data.sample import Pixels


def resize_planes(planes: Tensor, height: int, width: int, mode: str = "bilinear") -> Tensor:
    """Resize a C x H x W uint8 tensor on its device, with the antialiased filter `mode`."""
    if planes.shape[1:] == (height, width):
        return planes
    pixels = planes.permute(1, 2, 0)
    # Only the CPU has uint8 kernels, which are fastest on interleaved bands.
    batch = (pixels.contiguous() if planes.is_cpu else pixels.float())[None].permute(0, 3, 1, 2)
    resized = F.interpolate(batch, (int(height), int(width)), mode=mode, antialias=True)[0]
    return resized.round_().clamp_(0, 255).byte() if resized.is_floating_point() else resized


def resize_pixels(pixels: Pixels, height: int, width: int, mode: str = "bilinear") -> Pixels:
    """Resize an image with the antialiased filter `mode`, or a mask by nearest neighbor."""
    if pixels.shape[:2] == (height, width):
        return pixels
    if pixels.ndim == 2:
        return np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.NEAREST))
    planes = torch.from_numpy(np.require(pixels, requirements=["C", "W"])).permute(2, 0, 1)
    return resize_planes(planes, height, width, mode).permute(1, 2, 0).contiguous().numpy()
