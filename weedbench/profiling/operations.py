"""Multiply-accumulates of convolutions and matrix products, counted on the unoptimized network."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # fvcore scripts functions on import, which torch has deprecated
    from fvcore.nn import FlopCountAnalysis
    from fvcore.nn.jit_handles import get_shape

Handler = Callable[[list[Any], list[Any]], int]


def _count_convolution_macs(inputs: list[Any], outputs: list[Any]) -> int:
    return math.prod(get_shape(outputs[0])) * math.prod(get_shape(inputs[1])[1:])


def _create_matmul_handler(left_index: int) -> Handler:
    """Create a handler for a matrix product whose left operand is argument `left_index`."""
    return lambda inputs, outputs: math.prod(get_shape(outputs[0])) * get_shape(inputs[left_index])[-1]


def _count_attention_macs(inputs: list[Any], outputs: list[Any]) -> int:
    query, key, value = map(get_shape, inputs[:3])
    return math.prod(query[:-1]) * key[-2] * (query[-1] + value[-1])


HANDLERS: dict[str, Handler] = {
    "torchvision::deform_conv2d": _count_convolution_macs,
    "aten::_convolution_mode": _count_convolution_macs,  # padding="same"
    "aten::scaled_dot_product_attention": _count_attention_macs,
    "aten::mm": _create_matmul_handler(0),
    "aten::matmul": _create_matmul_handler(0),
    "aten::baddbmm": _create_matmul_handler(1),
}
COUNTED_OPERATORS = {"conv", "linear", "addmm", "bmm", "einsum", *(name.rpartition("::")[2] for name in HANDLERS)}


@dataclass(frozen=True)
class OperationCount:
    """The operation count of one forward pass."""

    macs: int
    uncounted: list[str]  # operators that compute something and add nothing to `macs`


class _TracingAdapter(nn.Module):
    """Adapts a network for the tracer, which rejects dictionaries and removes layers with unused outputs."""

    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        output_samples: list[Tensor] = []

        def retain_output(module: nn.Module, inputs: Any, output: Tensor) -> None:
            output_samples.append(output.as_strided((), ()).clone())

        layers = [
            layer for layer in self.net.modules() if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.Linear)
        ]
        with ExitStack() as hooks:
            for layer in layers:
                hooks.enter_context(layer.register_forward_hook(retain_output))
            return (*tree_leaves(self.net(images)), *output_samples)


@contextmanager
def _disable_fused_attention() -> Iterator[None]:
    """Make attention and transformer layers run their separate matrix products, which can be counted."""
    was_enabled = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(was_enabled)


def count_operations(net: nn.Module, image: Tensor) -> OperationCount:
    """Trace `net` on the CPU and count its multiply-accumulates on `image`. `net` is left in evaluation mode."""
    analysis = FlopCountAnalysis(_TracingAdapter(net).eval(), (image.cpu().contiguous(),))
    analysis.set_op_handle(**HANDLERS).unsupported_ops_warnings(False).uncalled_modules_warnings(False)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"), _disable_fused_attention():
        counts = analysis.tracer_warnings("none").by_operator()
    macs = sum(int(count) for name, count in counts.items() if name in COUNTED_OPERATORS)
    operators = {name.rpartition("::")[2].rstrip("_") for name in (*counts, *analysis.unsupported_ops())}
    return OperationCount(macs, sorted(operators - COUNTED_OPERATORS - {"clone", "as_strided"}))


def count_parameters(net: nn.Module) -> int:
    return sum(parameter.numel() for parameter in net.parameters())
