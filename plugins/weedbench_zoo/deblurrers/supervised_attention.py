"""The supervised attention module (SAM) between the stages of MPRNet and HINet."""

import torch
from torch import Tensor, nn

from weedbench_zoo.layers import create_conv


class SupervisedAttention(nn.Module):
    """Predicts a stage's restored image, and gates the features for the next stage with it."""

    def __init__(self, width: int, kernel_size: int, bias: bool, band_count: int) -> None:
        super().__init__()
        self.conv1 = create_conv(width, width, kernel_size, bias=bias)
        self.conv2 = create_conv(width, band_count, kernel_size, bias=bias)
        self.conv3 = create_conv(band_count, width, kernel_size, bias=bias)

    def forward(self, features: Tensor, images: Tensor) -> tuple[Tensor, Tensor]:
        restored = images + self.conv2(features)
        gated_features = torch.addcmul(features, self.conv1(features), self.conv3(restored).sigmoid())
        return gated_features, restored
