"""Unsharp masking with torchvision's Gaussian filter: the classical baseline, which needs no training."""

import math

from torch import Tensor, nn
from torchvision.transforms.functional import gaussian_blur

MAX_SIGMA = 7


class UnsharpMask(nn.Module):
    def __init__(self, sigma: float = 2.0, amount: float = 0.5, in_channels: int = 3) -> None:
        super().__init__()
        if not 0 < sigma <= MAX_SIGMA:
            raise ValueError(f"sigma must be greater than 0 and at most {MAX_SIGMA}, got {sigma}")
        self.sigma = sigma
        self.amount = amount
        self.kernel_size = 2 * math.ceil(4 * sigma) + 1
        self.min_size = self.kernel_size

    def forward(self, images: Tensor) -> Tensor:
        low_pass = gaussian_blur(images, self.kernel_size, self.sigma)
        return (images + self.amount * (images - low_pass)).clamp(0, 1)
