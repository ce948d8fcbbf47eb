"""Depthwise convolution for training in bfloat16 on a CPU, where the built-in large-kernel gradient is slow."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class LargeDepthwiseConv(nn.Conv2d):
    """Uses a custom backward pass under CPU autocast if it is depthwise with a kernel larger than 3x3."""

    def forward(self, input: Tensor) -> Tensor:
        if not self._is_supported() or input.dim() != 4 or not torch.is_autocast_enabled("cpu"):
            return super().forward(input)
        dtype = torch.get_autocast_dtype("cpu")
        output = _DepthwiseConvFunction.apply(input.to(dtype), self.weight.to(dtype), self.padding)
        return output if self.bias is None else output + self.bias.to(dtype)[:, None, None]

    def _is_supported(self) -> bool:
        has_default_geometry = self.stride == self.dilation == (1, 1) and self.padding_mode == "zeros"
        is_depthwise = self.groups == self.in_channels == self.out_channels
        is_large = min(self.kernel_size) > 3
        return has_default_geometry and is_depthwise and is_large and not isinstance(self.padding, str)


class _DepthwiseConvFunction(torch.autograd.Function):
    """Computes the weight gradient as a depthwise convolution of each input plane with its output gradient."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, padding: tuple[int, int]) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.padding = padding
        return F.conv2d(x, weight, padding=padding, groups=len(weight))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        x, weight = ctx.saved_tensors
        (gradient,) = gradients
        input_gradient = weight_gradient = None
        if ctx.needs_input_grad[0]:
            input_gradient = F.conv_transpose2d(gradient, weight, padding=ctx.padding, groups=len(weight))
        if ctx.needs_input_grad[1]:
            planes = x.flatten(0, 1)[None]
            kernels = gradient.flatten(0, 1)[:, None]
            image_gradients = F.conv2d(planes, kernels, padding=ctx.padding, groups=len(kernels))
            weight_gradient = image_gradients.reshape(len(x), *weight.shape).sum(0)
        return input_gradient, weight_gradient, None
