"""Deformable convolution as a projection followed by a weighted gather."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only
from torchvision.ops import DeformConv2d


class Float32DeformConvMode(TorchFunctionMode):
    """Runs torchvision's operator in float32 under CPU autocast, which its CPU kernel does not support."""

    was_called = False

    def __torch_function__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is not torch.ops.torchvision.deform_conv2d:
            return func(*args, **kwargs)
        self.was_called = True
        args, kwargs = tree_map_only(Tensor, Tensor.float, (args, kwargs))
        with torch.autocast("cpu", enabled=False):
            return func(*args, **kwargs)


class GatheredDeformConv(DeformConv2d):
    """Applies the weights of every kernel tap before sampling, as one matrix product, since sampling is linear.

    The output is then a sum of four weighted rows per tap and pixel, for which `embedding_bag` has a fast forward and
    backward pass.
    """

    def forward(self, input: Tensor, offset: Tensor, mask: Tensor | None = None) -> Tensor:
        out_channels, in_channels, kernel_height, kernel_width = self.weight.shape
        batch_size, _, height, width = input.shape
        tap_count = kernel_height * kernel_width
        is_supported = (
            self.stride == self.dilation == (1, 1)
            and self.groups == 1
            and self.padding == (kernel_height // 2, kernel_width // 2)
            and input.device.type == "cpu"
            and offset.shape[1:] == (2 * tap_count, height, width)
        )
        if not is_supported:
            return super().forward(input, offset, mask)

        kernels = self.weight.permute(2, 3, 0, 1).reshape(tap_count * out_channels, in_channels)
        table = F.linear(input.permute(0, 2, 3, 1), kernels).view(-1, out_channels)  # one row per pixel and tap

        # Positions stay in float32: bfloat16 represents integers exactly only up to 256.
        offsets = offset.float().view(batch_size, tap_count, 2, height, width)
        taps = torch.arange(tap_count).view(tap_count, 1, 1)
        base_rows = torch.arange(height)[:, None] + (taps // kernel_width - kernel_height // 2)
        base_columns = torch.arange(width) + (taps % kernel_width - kernel_width // 2)
        rows, row_weights = _compute_linear_interpolation(base_rows + offsets[:, :, 0], height)
        columns, column_weights = _compute_linear_interpolation(base_columns + offsets[:, :, 1], width)
        if mask is not None:
            row_weights = row_weights * mask
        row_starts = (rows + height * torch.arange(batch_size).view(-1, 1, 1, 1)) * (width * tap_count) + taps
        indices = row_starts[:, None] + columns * tap_count
        weights = (row_weights[:, None] * column_weights).to(table.dtype)

        def group_by_pixel(corners: Tensor) -> Tensor:
            return corners.permute(2, 4, 5, 3, 0, 1).reshape(-1, 4 * tap_count)

        output = F.embedding_bag(group_by_pixel(indices), table, mode="sum", per_sample_weights=group_by_pixel(weights))
        if self.bias is not None:
            output = output + self.bias.to(output.dtype)
        return output.view(batch_size, height, width, out_channels).permute(0, 3, 1, 2)


def _compute_linear_interpolation(positions: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Return the two pixel indices around each position on one axis, and their weights, which are 0 out of bounds."""
    positions = positions.contiguous()
    lower = positions.detach().floor()
    fraction = positions - lower
    indices = torch.stack([lower, lower + 1])
    clamped = indices.nan_to_num().clamp_(0, size - 1)
    return clamped.long(), torch.stack([1 - fraction, fraction]) * (clamped == indices)
