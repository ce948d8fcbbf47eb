"""Construction and timing of single networks, for the other benchmarks."""

import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

import weedbench
from weedbench.backends.torch.optimization import optimize_for_training
from weedbench.hardware import resolve_hardware
from weedbench.models.factory import build_network
from weedbench.models.input_geometry import InputGeometry
from weedbench.plugins.config import ComponentConfig, resolve_component
from weedbench.tasks import load_task

REPEAT_COUNT = 3
CLASS_COUNT = 3


def measure_median_seconds(function: Callable[[], object]) -> float:
    return statistics.median(time_interleaved([function], REPEAT_COUNT)[0])


def time_interleaved(
    functions: Sequence[Callable[[], object]], round_count: int, clock: Callable[[], float] = time.perf_counter
) -> list[list[float]]:
    """Return the seconds of each call, by function. The functions take turns, so that drift affects all alike."""
    durations: list[list[float]] = [[] for _ in functions]
    for _ in range(round_count + 1):
        for function, function_durations in zip(functions, durations, strict=True):
            start = clock()
            function()
            function_durations.append(clock() - start)
    return [function_durations[1:] for function_durations in durations]  # the first round is the warm-up


def resolve_network(name: str) -> ComponentConfig:
    return resolve_component("segmenter" if name.startswith(("unet", "steadynet")) else "deblurrer", name)


def build_random_network(config: ComponentConfig) -> nn.Module:
    torch.manual_seed(0)
    network = build_network(config, CLASS_COUNT)
    for parameter in network.parameters():  # offsets and skip scales start at zero, unlike trained ones
        if not parameter.any():
            nn.init.normal_(parameter, std=0.02)
    return network.eval()


def export_network(network: nn.Module, config: ComponentConfig, path: Path) -> list[dict[str, Any]]:
    """Write an ONNX model, and return its errors against torch."""
    return load_task(config.component.kind).export_onnx(network, config, InputGeometry(), path)


def create_image_batch(width: int, height: int) -> Tensor:
    """Return a batch of one synthetic field image."""
    pixels = weedbench.create("dataset", "demo", width=width, height=height).samples()[0].image
    return (torch.tensor(pixels).permute(2, 0, 1)[None] / 255).contiguous()


@torch.inference_mode()
def time_inference(network: Callable[[Tensor], Tensor], images: Tensor) -> tuple[float, Tensor]:
    """Return the median seconds of a forward pass, and its output."""
    outputs = []
    seconds = measure_median_seconds(lambda: outputs.append(network(images)))
    return seconds, outputs[-1]


def time_unoptimized_inference(name: str, size: tuple[int, int]) -> tuple[float, Tensor]:
    return time_inference(build_random_network(resolve_network(name)), create_image_batch(*size))


def time_training_step(name: str, patch_size: int, optimize: bool) -> float:
    """Return the median seconds of a deblurrer's training step on two patches."""
    network = build_random_network(resolve_network(name)).train()
    batch = create_image_batch(patch_size, patch_size).repeat(2, 1, 1, 1)
    module = optimize_for_training(network, resolve_hardware("cpu")) if optimize else network
    step = weedbench.TrainingStep(module, network.paper_recipe, network.loss)
    return measure_median_seconds(lambda: step(batch, batch, 0))
