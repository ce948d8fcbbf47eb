"""The cost of a pipeline on one image of noise, which needs no dataset and no trained weights."""

import tempfile
from dataclasses import replace
from pathlib import Path

import torch

from weedbench.hardware import Hardware
from weedbench.metrics.cost import PipelineCost
from weedbench.models.checkpoint import load_weights
from weedbench.models.factory import build_network, get_band_count, round_up_input_size
from weedbench.profiling import profiler
from weedbench.profiling.profiler import ProfileJob, ProfileStep
from weedbench.tasks import load_task
from weedbench.utils.extras import require_onnx


def measure_pipeline_cost(
    steps: list[ProfileStep], class_count: int, image_size: tuple[int, int], hardware: Hardware
) -> PipelineCost:
    """Measure `steps` with the device locked. `image_size` is the width and the height."""
    width, height = image_size
    with hardware.lock_device(exclusive=True), tempfile.TemporaryDirectory() as directory:
        if hardware.provider:
            steps = [_add_onnx_model(step, class_count, hardware, Path(directory)) for step in steps]
        return profiler.profile_in_subprocess(ProfileJob(steps, class_count, height, width, hardware))


def _add_onnx_model(step: ProfileStep, class_count: int, hardware: Hardware, directory: Path) -> ProfileStep:
    """Export a network's step. int8 is calibrated on noise, since cost does not depend on the calibration."""
    if step.predictor is None:
        return step
    require_onnx()

    from weedbench.backends.onnx.quantization import quantize_onnx_model

    kind = step.config.component.kind
    network = build_network(step.config, class_count)
    if step.weights:
        load_weights(network, step.weights)
    path = directory / f"{kind}.onnx"
    load_task(kind).export_onnx(network, step.config, step.geometry, path)
    if hardware.precision == "int8":
        size = round_up_input_size(network, step.geometry.resize or 64)
        noise = torch.rand(1, get_band_count(network), size, size)
        quantize_onnx_model(path, [noise], path, symmetric=hardware.needs_symmetric_int8)
    return replace(step, onnx_path=path)
