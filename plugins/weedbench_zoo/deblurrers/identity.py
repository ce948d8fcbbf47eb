"""No deblurring."""

from torch import nn


def build_identity(in_channels: int = 3) -> nn.Module:
    return nn.Identity()
