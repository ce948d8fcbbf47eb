"""Selection and verification of the rewrites that apply to a network on given hardware."""

import copy
import logging
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils._pytree import tree_leaves, tree_map_only
from torchvision.ops import DeformConv2d

from weedbench.backends.torch.deformable import Float32DeformConvMode, GatheredDeformConv
from weedbench.backends.torch.depthwise import LargeDepthwiseConv
from weedbench.backends.torch.dilated import Float32DilatedConvMode
from weedbench.backends.torch.folding import fold_batch_norms
from weedbench.backends.torch.layers import ChannelsLastInstanceNorm, ShiftedGradientConv
from weedbench.backends.torch.winograd import replace_with_winograd
from weedbench.errors import format_error
from weedbench.hardware import Hardware
from weedbench.models.box_ops import is_detection_list
from weedbench.models.factory import get_band_count, round_up_input_size

logger = logging.getLogger(__name__)

PROBE_SIZE = 48
FLOAT32_TOLERANCE = 1e-3  # relative to the largest expected magnitude
BFLOAT16_TOLERANCE = 5e-2
LAYER_ABSOLUTE_TOLERANCE = 1e-4  # normalizing a constant input yields only rounding error

LayerRewrites = dict[type[nn.Module], type[nn.Module]]
COMMON_REWRITES: LayerRewrites = {nn.InstanceNorm2d: ChannelsLastInstanceNorm, DeformConv2d: GatheredDeformConv}


class OutputMismatchError(RuntimeError):
    """A rewrite changed an output."""


class DeviceNetwork(nn.Module):
    """Runs a network on the hardware's device and in its precision. Outputs return to the input's device in float32.

    Attributes:
        net: The wrapped network.
        fast_path_problem: Why the rewrites failed verification, so that the network runs unoptimized.
        may_call_deform_conv: False if the network does not call torchvision's operator, which needs a slow workaround.
    """

    def __init__(
        self,
        net: nn.Module,
        hardware: Hardware,
        fast_path_problem: str | None = None,
        may_call_deform_conv: bool = True,
    ) -> None:
        super().__init__()
        self.fast_path_problem = fast_path_problem
        self.may_call_deform_conv = may_call_deform_conv
        self.memory_format = torch.channels_last if self.is_optimized else torch.contiguous_format
        self.net = _set_memory_format(net.to(hardware.device), self.memory_format)
        self.hardware = hardware
        self.training = net.training

    @property
    def is_optimized(self) -> bool:
        return self.fast_path_problem is None

    def forward(self, images: Tensor, *targets: Any) -> Any:
        with self.hardware.autocast(), self.hardware.disable_tf32(), ExitStack() as workarounds:
            if self.training and _is_cpu_with(self.hardware, "bfloat16"):
                workarounds.enter_context(Float32DilatedConvMode())
            if self.may_call_deform_conv and not self.hardware.is_gpu and self.hardware.precision != "float32":
                workarounds.enter_context(Float32DeformConvMode())
            output = self.net(images.to(self.hardware.device).contiguous(memory_format=self.memory_format), *targets)
        return tree_map_only(
            Tensor, lambda x: x.to(images.device, torch.float32 if x.is_floating_point() else None), output
        )


def optimize_for_inference(net: nn.Module, hardware: Hardware) -> DeviceNetwork:
    """Return an optimized, frozen copy of `net`, or an unoptimized one if the rewrites change its output."""
    optimized = _create_frozen_copy(net)
    probe = _create_probe(net)
    with torch.no_grad():
        expected = optimized(probe)
    for module in list(optimized.modules()):
        fold_batch_norms(module)
    _replace_layer_classes(optimized, COMMON_REWRITES)
    if _is_cpu_with(hardware, "float32"):
        replace_with_winograd(optimized)
    try:
        with Float32DeformConvMode() as deform_mode:
            actual = _run_channels_last(optimized.requires_grad_(False), probe)
        _check_output(actual, expected)
    except (RuntimeError, AttributeError) as error:  # such as indexing into a folded sequence, or `Tensor.view`
        return _create_fallback(_create_frozen_copy(net), hardware, error)
    return DeviceNetwork(optimized, hardware, may_call_deform_conv=deform_mode.was_called)


def optimize_for_training(net: nn.Module, hardware: Hardware) -> DeviceNetwork:
    """Optimize `net` in place, unless that fails or changes a layer's output. Its state dict stays the same."""
    rewrites = dict(COMMON_REWRITES)
    if _is_cpu_with(hardware, "float32") and torch.backends.cpu.get_cpu_capability() == "AVX2":
        rewrites[nn.Conv2d] = ShiftedGradientConv
    if _is_cpu_with(hardware, "bfloat16"):
        rewrites[nn.Conv2d] = LargeDepthwiseConv
    original_classes = _replace_layer_classes(net, rewrites)
    try:
        _check_layers(net.eval(), list(original_classes), use_bfloat16=_is_cpu_with(hardware, "bfloat16"))
    except (RuntimeError, AttributeError) as error:
        for layer, original_class in original_classes.items():
            layer.__class__ = original_class
        return _create_fallback(net.train(), hardware, error)
    return DeviceNetwork(net.train(), hardware)


def _set_memory_format(net: nn.Module, memory_format: torch.memory_format) -> nn.Module:
    """Convert the 4-D tensors of `net`. `Module.to` fails on a network that also has 5-D ones."""
    return net._apply(lambda tensor: tensor.to(memory_format=memory_format) if tensor.dim() == 4 else tensor)


def _is_cpu_with(hardware: Hardware, precision: str) -> bool:
    return hardware.device == "cpu" and hardware.precision == precision


def _create_frozen_copy(net: nn.Module) -> nn.Module:
    return copy.deepcopy(net).cpu().eval().requires_grad_(False)


def _create_fallback(net: nn.Module, hardware: Hardware, error: Exception) -> DeviceNetwork:
    logger.warning("%s runs unoptimized, because the fast path failed: %s", type(net).__name__, format_error(error))
    return DeviceNetwork(net, hardware, fast_path_problem=format_error(error).splitlines()[0])


def _replace_layer_classes(net: nn.Module, rewrites: LayerRewrites) -> dict[nn.Module, type[nn.Module]]:
    """Change the class of each layer whose exact type is in `rewrites`, and return the original classes."""
    original_classes = {layer: type(layer) for layer in net.modules() if type(layer) in rewrites}
    for layer, original_class in original_classes.items():
        layer.__class__ = rewrites[original_class]
    return original_classes


def _create_probe(net: nn.Module) -> Tensor:
    size = round_up_input_size(net, PROBE_SIZE)
    return torch.rand(1, get_band_count(net), size, size, generator=torch.Generator().manual_seed(0))


@torch.no_grad()
def _run_channels_last(net: nn.Module, probe: Tensor) -> Any:
    _set_memory_format(net, torch.channels_last)
    return net(probe.contiguous(memory_format=torch.channels_last))


def _check_output(actual: Any, expected: Any) -> None:
    """Compare two outputs. Of detections only the top 3 scores count, as rounding may reorder or drop the others."""
    if is_detection_list(expected):
        actual, expected = (
            F.pad(output[0]["scores"].float(), [0, 3]).topk(3).values + 1 for output in (actual, expected)
        )
    for actual_tensor, expected_tensor in zip(tree_leaves(actual), tree_leaves(expected), strict=True):
        if not _is_close(actual_tensor, expected_tensor, FLOAT32_TOLERANCE):
            raise OutputMismatchError("the optimized network's output differs from the original's")


def _check_layers(net: nn.Module, layers: list[nn.Module], use_bfloat16: bool) -> None:
    """Run `net` on a probe, and compare each of the rewritten `layers` with its base class on the same input.

    Comparing only the final output would miss every layer that precedes a zero-initialized one.
    """
    tolerance = BFLOAT16_TOLERANCE if use_bfloat16 else FLOAT32_TOLERANCE

    def check_layer(layer: Any, args: Any, kwargs: Any) -> None:
        with torch.autocast("cpu", torch.bfloat16, enabled=use_bfloat16), Float32DeformConvMode():
            actual = layer.forward(*args, **kwargs)
            expected = super(type(layer), layer).forward(*args, **kwargs)
        # A non-finite output is not caused by the rewrite; the training loop reports it.
        if expected.isfinite().all() and not _is_close(actual, expected, tolerance, LAYER_ABSOLUTE_TOLERANCE):
            raise OutputMismatchError(f"the output of {type(layer).__name__} differs from the original layer's")

    with torch.random.fork_rng(devices=[]), ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_pre_hook(check_layer, with_kwargs=True))
        _run_channels_last(net, _create_probe(net))


def _is_close(actual: Tensor, expected: Tensor, relative_tolerance: float, absolute_tolerance: float = 0.0) -> bool:
    if actual.shape != expected.shape:
        return False
    if expected.numel() == 0:
        return True
    return bool((actual - expected).abs().max() <= relative_tolerance * expected.abs().max() + absolute_tolerance)
