"""Adapters that make a network exportable with dynamic input sizes."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.modules.utils import _pair
from torch.overrides import TorchFunctionMode


def get_export_function(net: Any) -> Callable[[Tensor], Any]:
    """Return the function to export: `net.candidates`, which omits non-maximum suppression, or else `net`."""
    return getattr(net, "candidates", net)


class ExportAdapter(nn.Module):
    """The module that the exporter traces."""

    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, images: Tensor) -> Any:
        with _DynamicPoolingMode(), _StableSortMode():
            return get_export_function(self.net)(images)


class _StableSortMode(TorchFunctionMode):
    """Omits the argument `stable`, which the exporter rejects. ONNX's TopK is always stable."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if function in (torch.sort, Tensor.sort):
            kwargs.pop("stable", None)
        return function(*args, **kwargs)


class _DynamicPoolingMode(TorchFunctionMode):
    """Replaces adaptive pooling, whose windows the exporter would fix at the traced size, with matrix products."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        output_size = args[1] if function is F.adaptive_avg_pool2d else None
        if function is F.interpolate and kwargs.get("mode") == "area":
            output_size = kwargs.get("size")
        if output_size is None or tuple(_pair(output_size)) == (1, 1):
            return function(*args, **kwargs)
        x = args[0]
        for output_length in _pair(output_size):
            input_length = x.shape[2]
            output_length = input_length if output_length is None else output_length
            output_index = torch.arange(output_length)
            input_index = torch.arange(input_length)[:, None]
            ends_after_start = (input_index + 1) * output_length > output_index * input_length
            starts_before_end = input_index * output_length < (output_index + 1) * input_length
            window_mask = (ends_after_start & starts_before_end).float()
            x = x.mT @ (window_mask / window_mask.sum(0))
        return x
