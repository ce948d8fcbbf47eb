"""Test the operators that networks commonly need on the selected hardware, against float32 on the CPU."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision import ops

from weedbench.errors import format_error
from weedbench.hardware import Hardware

TOLERANCES = {"float32": 1e-3, "float16": 2e-2, "bfloat16": 1e-1}  # relative to the maximum absolute value


def _create_ramp(x: Tensor, *shape: int) -> Tensor:
    return torch.linspace(-1, 1, torch.Size(shape).numel()).view(shape).to(x.device)


def _create_boxes(x: Tensor) -> Tensor:
    return torch.tensor([[0.0, 0, 8, 8], [1, 1, 8, 8], [9, 9, 15, 15]], device=x.device)


def _apply_fused_adamw(x: Tensor) -> Tensor:
    weight = x.detach().clone().requires_grad_()
    weight.grad = torch.ones_like(weight)
    torch.optim.AdamW([weight], lr=0.5, fused=True).step()
    return x + weight.detach()


# By operator name: the kind or feature that needs it, and a function that applies it.
OPERATORS: dict[str, tuple[str, Callable[[Tensor], Tensor]]] = {
    "convolution": ("every network", lambda x: F.conv2d(x, _create_ramp(x, 8, 8, 3, 3), padding=1)),
    "depthwise convolution": (
        "lightweight networks, SSIM",
        lambda x: F.conv2d(x, _create_ramp(x, 8, 1, 3, 3), groups=8),
    ),
    "transposed convolution": (
        "decoders with learned upsampling",
        lambda x: F.conv_transpose2d(x, _create_ramp(x, 8, 4, 2, 2), stride=2),
    ),
    "deformable convolution": (
        "deblurrers with deformable layers",
        lambda x: ops.deform_conv2d(x, _create_ramp(x, 2, 18, 16, 16), _create_ramp(x, 4, 8, 3, 3), padding=1),
    ),
    "batch norm": ("most networks", lambda x: F.batch_norm(x, None, None, training=True)),
    "layer norm": ("transformers, some deblurrers", lambda x: F.layer_norm(x.permute(0, 2, 3, 1), [8])),
    "pixel shuffle": ("deblurrers with sub-pixel upsampling", lambda x: F.pixel_shuffle(x, 2)),
    "running sum": ("deblurrers with local pooling", lambda x: x.cumsum(2)),
    "Fourier transform": ("training with a frequency loss", lambda x: torch.view_as_real(torch.fft.fft2(x))),
    "antialiased resizing": ("the scale option", lambda x: F.interpolate(x, (7, 9), mode="bilinear", antialias=True)),
    "reflection padding": ("odd sizes", lambda x: F.pad(x, [0, 3, 0, 3], "reflect")),
    "mish": ("some detectors", F.mish),
    "non-maximum suppression": ("detectors", lambda x: x[..., ops.nms(_create_boxes(x), _create_ramp(x, 3), 0.5)]),
    "region pooling": ("two-stage detectors", lambda x: ops.roi_align(x, [_create_boxes(x), _create_boxes(x)], [3, 3])),
    "fused AdamW": ("training", _apply_fused_adamw),
}


def check_operators(hardware: Hardware) -> list[dict[str, Any]]:
    """Run each operator forward and backward on `hardware`, and return a row for each."""
    cpu_input = torch.rand(2, 8, 16, 16, generator=torch.Generator().manual_seed(0))
    rows = []
    for name, (needed_by, operator) in OPERATORS.items():
        problem = None
        try:
            x = cpu_input.to(hardware.device, memory_format=torch.channels_last, copy=True).requires_grad_()
            with hardware.autocast(), hardware.disable_tf32():
                output = operator(x).float()
            output.square().mean().backward()
            expected = operator(cpu_input)
            error = (output.detach().cpu() - expected).abs().max() / expected.abs().max()
            if not error <= TOLERANCES[hardware.precision] or x.grad is None or not x.grad.isfinite().all():
                problem = f"the relative error is {error:.1e}, or the gradient is not finite"
        except Exception as failure:  # any exception from the backend fails the check
            problem = format_error(failure).partition("\n")[0]
        rows.append({"operator": name, "passed": problem is None, "needed_by": needed_by, "problem": problem})
    return rows
