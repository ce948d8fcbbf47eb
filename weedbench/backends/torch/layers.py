"""Faster subclasses of torch layers, with the same parameters and outputs."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from weedbench.backends.torch import winograd

MIN_CHANNELS = 64


class ChannelsLastInstanceNorm(nn.InstanceNorm2d):
    """Instance norm as a batch norm of each image, which preserves the channels-last memory format."""

    def forward(self, input: Tensor) -> Tensor:
        if self.track_running_stats or input.dim() != 4:
            return super().forward(input)
        images = [
            F.batch_norm(image, None, None, self.weight, self.bias, True, 0.0, self.eps) for image in input.split(1)
        ]
        return images[0] if len(images) == 1 else torch.cat(images)


class ShiftedGradientConv(nn.Conv2d):
    """Computes weight gradients as matrix products: one for a 1x1 kernel, and nine on shifted views for 3x3.

    Without AVX-512, the built-in channels-last gradient unfolds the whole input, and takes up to twice as long.
    """

    def forward(self, input: Tensor) -> Tensor:
        if min(self.weight.shape[:2]) >= MIN_CHANNELS and input.dim() == 4:
            if winograd.is_standard_3x3(self):
                return _ShiftedGradientFunction.apply(input, self.weight, self.bias)
            if (self.kernel_size, self.stride, self.padding, self.groups) == ((1, 1), (1, 1), (0, 0), 1):
                return F.linear(input.permute(0, 2, 3, 1), self.weight.flatten(1), self.bias).permute(0, 3, 1, 2)
        return super().forward(input)


class _ShiftedGradientFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.uses_winograd = winograd.has_efficient_channel_count(weight) and winograd.has_enough_blocks(x)
        if ctx.uses_winograd:
            return winograd.convolve(x, winograd.transform_kernels(weight), bias)
        return F.conv2d(x, weight, bias, padding=1)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor | None, Tensor | None]:
        x, weight = ctx.saved_tensors
        (gradient,) = gradients
        input_gradient = weight_gradient = bias_gradient = None
        if ctx.needs_input_grad[0] and ctx.uses_winograd:
            input_gradient = winograd.convolve(
                gradient, winograd.transform_kernels(weight.flip(2, 3).transpose(0, 1)), None
            )
        elif ctx.needs_input_grad[0]:
            stride = padding = dilation = [1, 1]
            geometry = (None, stride, padding, dilation, False, [0, 0], 1)
            input_gradient = torch.ops.aten.convolution_backward(gradient, x, weight, *geometry, [True, False, False])[
                0
            ]
        if ctx.needs_input_grad[1] and ctx.uses_winograd:
            weight_gradient = winograd.compute_weight_gradient(x, gradient)
        elif ctx.needs_input_grad[1]:
            weight_gradient = _compute_shifted_weight_gradient(x, weight, gradient)
        if ctx.needs_input_grad[2]:
            bias_gradient = gradient.sum((0, 2, 3))
        return input_gradient, weight_gradient, bias_gradient


def _compute_shifted_weight_gradient(x: Tensor, weight: Tensor, gradient: Tensor) -> Tensor:
    """Append a zero column and row to each image, so that each kernel tap is a shift along the flattened pixels."""
    row_stride = x.shape[3] + 1
    flat_gradient, flat_input = (
        F.pad(tensor.permute(0, 2, 3, 1), [0, 0, 0, 1, 0, 1]).flatten(0, 2) for tensor in (gradient, x)
    )
    tap_gradients = weight.new_empty(weight.shape[0], 9, weight.shape[1])
    for tap in range(9):
        shift = (tap // 3 - 1) * row_stride + tap % 3 - 1
        start = max(0, -shift)
        stop = len(flat_input) - max(0, shift)
        torch.mm(flat_gradient[start:stop].T, flat_input[start + shift : stop + shift], out=tap_gradients[:, tap])
    return tap_gradients.permute(0, 2, 1).view(weight.shape)
