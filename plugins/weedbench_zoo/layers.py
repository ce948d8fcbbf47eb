"""Layers and tensor operations that several networks use."""

from collections.abc import Callable, Sequence

from torch import Tensor, nn
from torch.nn import functional as F


def create_conv(
    in_channels: int, out_channels: int, kernel_size: int = 3, stride: int = 1, bias: bool = True
) -> nn.Conv2d:
    """Create a convolution with "same" padding."""
    return nn.Conv2d(in_channels, out_channels, kernel_size, stride, padding=kernel_size // 2, bias=bias)


def create_conv_block(
    in_channels: int,
    out_channels: int,
    kernel_size: int = 3,
    stride: int = 1,
    bias: bool = False,
    norm_layer: Callable[[int], nn.Module] = nn.BatchNorm2d,
    activation: nn.Module | None = None,
) -> nn.Sequential:
    """Create a convolution, a normalization layer and an activation (ReLU by default)."""
    return nn.Sequential(
        create_conv(in_channels, out_channels, kernel_size, stride, bias),
        norm_layer(out_channels),
        nn.ReLU(inplace=True) if activation is None else activation,
    )


def pad_centered(x: Tensor, size: Sequence[int], mode: str = "constant") -> Tensor:
    """Pad `x` on all sides to `size` (height, width). An odd remainder goes to the bottom and right."""
    extra_rows = size[0] - x.shape[2]
    extra_columns = size[1] - x.shape[3]
    top = extra_rows // 2
    left = extra_columns // 2
    return F.pad(x, [left, extra_columns - left, top, extra_rows - top], mode)
