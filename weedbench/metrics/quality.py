"""Full-reference image quality: SSIM and mean squared error."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from weedbench.data.sample import Pixels

WINDOW_RADIUS = 5
LUMINANCE_CONSTANT = 0.01**2
CONTRAST_CONSTANT = 0.03**2
CHUNK_HEIGHT = 64  # bounds the memory
MAX_STRIP_COUNT = 16
MIN_STRIP_WIDTH = 32


def compute_ssim_map(first: Tensor, second: Tensor) -> Tensor:
    """Compute the differentiable per-pixel SSIM of two image batches, with an 11x11 Gaussian window of sigma 1.5.

    Args:
        first: A B x C x H x W batch in [0, 1].
        second: A batch of the same shape.

    Returns:
        A B x C x (H - 10) x (W - 10) tensor. The inputs are not padded.
    """
    moments = torch.cat([first, second, first * first + second * second, first * second], 1)
    mean_first, mean_second, squares, product = _apply_gaussian(moments).chunk(4, 1)
    mean_product = mean_first * mean_second
    mean_squares = mean_first.square() + mean_second.square()
    luminance = (2 * mean_product + LUMINANCE_CONSTANT) / (mean_squares + LUMINANCE_CONSTANT)
    return luminance * (2 * (product - mean_product) + CONTRAST_CONSTANT) / (squares - mean_squares + CONTRAST_CONSTANT)


def compute_ssim(image: Pixels, sharp: Pixels) -> float | None:
    """Compute the mean SSIM over pixels and channels. Return None for an image smaller than the window."""
    height, width = (length - 2 * WINDOW_RADIUS for length in sharp.shape[:2])
    if min(height, width) < 1:
        return None
    if np.array_equal(image, sharp):
        return 1.0
    # Overlapping vertical strips become channels, since a few channels do not fill a CPU's vector registers.
    strip_count = min(MAX_STRIP_COUNT, math.ceil(width / MIN_STRIP_WIDTH))
    strip_width = math.ceil(width / strip_count)
    columns = np.arange(strip_width + 2 * WINDOW_RADIUS)[:, None] + strip_width * np.arange(strip_count)
    total = 0.0
    for top in range(0, height, CHUNK_HEIGHT):
        chunks = (pixels[top : top + CHUNK_HEIGHT + 2 * WINDOW_RADIUS] for pixels in (image, sharp))
        first, second = (torch.from_numpy(chunk.take(columns, 1, mode="clip")).flatten(2) for chunk in chunks)
        column_sums = _sum_ssim_columns(first, second).double().view(strip_width, strip_count, -1).sum(2)
        total += column_sums.T.flatten()[:width].sum().item()  # the last strip may extend beyond the image
    return total / (sharp.shape[2] * height * width)


def compute_mse(image: Pixels, sharp: Pixels) -> float:
    """Compute the mean squared error of two 8-bit images, with intensities scaled to [0, 1]."""
    difference = image.astype(np.int16) - sharp
    return float(np.einsum("hwc,hwc->", difference, difference, dtype=np.int64)) / difference.size / 255**2


def _apply_gaussian(batch: Tensor) -> Tensor:
    gaussian = torch.arange(-WINDOW_RADIUS, WINDOW_RADIUS + 1).square().div(-2 * 1.5**2).softmax(0).to(batch)
    channels = batch.shape[1]
    for shape in ((1, -1), (-1, 1)):
        batch = F.conv2d(batch, gaussian.view(shape).expand(channels, 1, -1, -1), groups=channels)
    return batch


def _sum_ssim_columns(first: Tensor, second: Tensor) -> Tensor:
    """Sum `compute_ssim_map` of two H x W x C uint8 tensors over the rows. Working in place takes a third less time."""
    moments = torch.empty(4, *first.shape, dtype=torch.float32, device=first.device)
    first = moments[0].copy_(first).div_(255)
    second = moments[1].copy_(second).div_(255)
    torch.square(first, out=moments[2]).add_(torch.square(second, out=moments[3]))
    torch.mul(first, second, out=moments[3])
    mean_first, mean_second, squares, product = _apply_gaussian(moments.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
    mean_product = mean_first * mean_second
    mean_squares = mean_first.square_().add_(mean_second.square_())
    half_contrast = product.sub_(mean_product).add_(CONTRAST_CONSTANT / 2)
    half_contrast /= squares.sub_(mean_squares).add_(CONTRAST_CONSTANT)
    half_luminance = mean_product.add_(LUMINANCE_CONSTANT / 2).div_(mean_squares.add_(LUMINANCE_CONSTANT))
    return 4 * half_luminance.mul_(half_contrast).sum(0)
