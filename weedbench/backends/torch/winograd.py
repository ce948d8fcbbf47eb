"""Winograd's F(4x4, 3x3): a 3x3 convolution in a quarter of the multiplications. For float32 on a CPU."""

import math
from collections.abc import Iterator
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# The transforms of input, kernel and output, from interpolation at 0, 1, -1, 2, -2 and infinity.
_INPUT = [
    [4, 0, -5, 0, 1, 0],
    [0, -4, -4, 1, 1, 0],
    [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0],
    [0, 2, -1, -2, 1, 0],
    [0, 4, 0, -5, 0, 1],
]
_KERNEL = [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]  # multiplied by 24
_OUTPUT = [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]

BLOCKS_PER_STRIP = 512  # small enough for the CPU cache
MIN_BLOCK_COUNT = 256


def _create_2d_transform(transform: list[list[int]]) -> Tensor:
    matrix = torch.tensor(transform, dtype=torch.float32)
    return torch.kron(matrix, matrix)


_INPUT_2D = _create_2d_transform(_INPUT)
_KERNEL_2D = _create_2d_transform(_KERNEL) / 24**2
_OUTPUT_2D = _create_2d_transform(_OUTPUT)


def is_standard_3x3(conv: nn.Conv2d) -> bool:
    preserves_size = conv.stride == conv.dilation == conv.padding == (1, 1)
    return preserves_size and (conv.kernel_size, conv.groups, conv.padding_mode) == ((3, 3), 1, "zeros")


def has_efficient_channel_count(weight: Tensor) -> bool:
    """Check the channel count: below 128 the transforms dominate, and above 512 the kernels need too much memory."""
    return 128 <= min(weight.shape[:2]) <= 512


def has_enough_blocks(x: Tensor) -> bool:
    return math.ceil(x.shape[2] / 4) * math.ceil(x.shape[3] / 4) >= MIN_BLOCK_COUNT


def transform_kernels(weight: Tensor) -> Tensor:
    return (_KERNEL_2D @ weight.detach().permute(2, 3, 1, 0).reshape(9, -1)).view(36, weight.shape[1], -1)


def _transform_strips(x: Tensor) -> Iterator[tuple[int, slice, Tensor]]:
    """Yield an image index, a slice of its rows, and their transformed blocks (36 x blocks x channels)."""
    _, channels, height, width = x.shape
    block_columns = math.ceil(width / 4)
    strip_height = 4 * math.ceil(BLOCKS_PER_STRIP / block_columns)
    for image_index, image in enumerate(x.permute(0, 2, 3, 1)):
        for top in range(0, height, strip_height):
            bottom = min(top + strip_height, height)
            bottom_padding = 4 * math.ceil(bottom / 4) + 1 - min(bottom + 1, height)
            top_padding = 1 if top == 0 else 0
            right_padding = 4 * block_columns + 1 - width
            strip = F.pad(image[max(top - 1, 0) : bottom + 1], [0, 0, 1, right_padding, top_padding, bottom_padding])
            blocks = strip.unfold(0, 6, 4).unfold(1, 6, 4).permute(3, 4, 0, 1, 2).reshape(36, -1)
            yield image_index, slice(top, bottom), (_INPUT_2D @ blocks).view(36, -1, channels)


def convolve(x: Tensor, kernels: Tensor, bias: Tensor | None) -> Tensor:
    """Convolve `x` with the result of `transform_kernels`."""
    batch_size, _, height, width = x.shape
    out_channels = kernels.shape[2]
    block_columns = math.ceil(width / 4)
    y = torch.empty(batch_size, out_channels, height, width, memory_format=torch.channels_last)
    for image_index, rows, blocks in _transform_strips(x):
        products = torch.bmm(blocks, kernels)
        if bias is not None:
            products[7] += bias  # the interpolation point (1, 1) has weight 1 in every output pixel
        pixels = (_OUTPUT_2D @ products.view(36, -1)).view(4, 4, -1, block_columns, out_channels).permute(2, 0, 3, 1, 4)
        pixels = pixels.reshape(-1, 4 * block_columns, out_channels)
        y.permute(0, 2, 3, 1)[image_index, rows] = pixels[: rows.stop - rows.start, :width]
    return y


def compute_weight_gradient(x: Tensor, gradient: Tensor) -> Tensor:
    """Compute the gradient of the 3x3 weights by applying the transposed transforms."""
    in_channels = x.shape[1]
    out_channels = gradient.shape[1]
    total = x.new_zeros(36, out_channels, in_channels)
    for image_index, rows, blocks in _transform_strips(x):
        strip = gradient.permute(0, 2, 3, 1)[image_index, rows]
        strip = F.pad(strip, [0, 0, 0, -strip.shape[1] % 4, 0, -strip.shape[0] % 4])
        pixels = strip.unfold(0, 4, 4).unfold(1, 4, 4).permute(3, 4, 0, 1, 2).reshape(16, -1)
        total.baddbmm_((_OUTPUT_2D.T @ pixels).view(36, -1, out_channels).mT, blocks)
    return (_KERNEL_2D.T @ total.view(36, -1)).view(3, 3, out_channels, in_channels).permute(2, 3, 0, 1)


class WinogradConv(nn.Module):
    """An inference-only convolution whose kernels are transformed once, at the first sufficiently large input."""

    @staticmethod
    def supports_layer(conv: nn.Module) -> bool:
        return type(conv) is nn.Conv2d and is_standard_3x3(conv) and has_efficient_channel_count(conv.weight)

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.conv = conv

    @cached_property
    def kernels(self) -> Tensor:
        return transform_kernels(self.conv.weight)

    def forward(self, x: Tensor) -> Tensor:
        if has_enough_blocks(x) and not x.requires_grad:
            return convolve(x, self.kernels, self.conv.bias)
        return self.conv(x)


def replace_with_winograd(net: nn.Module) -> None:
    """Replace each supported convolution with a `WinogradConv`."""
    for name, conv in list(net.named_modules(remove_duplicate=False)):
        if name and isinstance(conv, nn.Conv2d) and WinogradConv.supports_layer(conv):
            net.set_submodule(name, WinogradConv(conv))
