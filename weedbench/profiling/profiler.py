"""The cost of a pipeline on one whole image, measured in a fresh process."""

import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import torch

from weedbench.backends.torch.allocator import retain_freed_memory
from weedbench.data.sample import Pixels
from weedbench.errors import WeedbenchError, format_error_location
from weedbench.hardware import Hardware
from weedbench.metrics.cost import PipelineCost, StageCost
from weedbench.models.input_geometry import InputGeometry
from weedbench.plugins.config import ComponentConfig
from weedbench.profiling.timing import Timing, collect_timings

if TYPE_CHECKING:
    from weedbench.inference.predictor import Predictor


@dataclass(frozen=True)
class ProfileStep:
    config: ComponentConfig
    predictor: "type[Predictor] | None" = None  # None for a preprocessor
    geometry: InputGeometry = field(default_factory=InputGeometry)
    weights: Path | None = None  # random if None
    onnx_path: Path | None = None


@dataclass(frozen=True)
class ProfileJob:
    steps: list[ProfileStep]
    class_count: int
    height: int
    width: int
    hardware: Hardware
    image: Pixels | None = None  # noise if None


def profile_in_subprocess(job: ProfileJob) -> PipelineCost:
    with tempfile.TemporaryDirectory() as directory:
        exchange_path = Path(directory, "job")
        exchange_path.write_bytes(pickle.dumps(job))
        script = f"import sys; sys.path[:] = {sys.path!r}; from {__name__} import _run_job; _run_job(sys.argv[1])"
        process = subprocess.run(
            [sys.executable, "-c", script, exchange_path], capture_output=True, text=True, check=False
        )
        result = pickle.loads(exchange_path.read_bytes())
    if not isinstance(result, PipelineCost):
        cause = result if isinstance(result, str) else f"exit status {process.returncode}. {process.stderr[-500:]}"
        raise WeedbenchError(f"profiling at {job.width}x{job.height} failed: {cause}")
    return result


def _run_job(exchange_path: str) -> None:
    """Replace the pickled job at `exchange_path` by its cost, or by an error message."""
    retain_freed_memory()
    torch.manual_seed(0)
    result: PipelineCost | str
    try:
        result = measure_cost(pickle.loads(Path(exchange_path).read_bytes()))
    except Exception as error:  # a plugin may raise anything
        result = format_error_location(error)
    Path(exchange_path).write_bytes(pickle.dumps(result))


def measure_cost(job: ProfileJob) -> PipelineCost:
    from weedbench.profiling.memory import measure_working_bytes

    image = job.image
    if image is None:
        shape = (job.height, job.width, len(job.steps[-1].config.bands))
        image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    with job.hardware.limit_threads():
        stages = [_build_stage(job, step, image) for step in job.steps]
        for apply_stage, cost in stages:  # this pass is also the warm-up
            cost.working_bytes = measure_working_bytes(partial(apply_stage, image), job.hardware)
            cost.keeps_memory = bool(job.hardware.provider)  # ONNX Runtime sessions do not share working memory
        functions = [apply_stage for apply_stage, _ in stages]
        for index, (step, next_step) in enumerate(pairwise(job.steps)):
            if step.predictor and next_step.predictor:
                functions[index] = cast("Predictor", functions[index]).predict_on_device
        timings, latency_problem = collect_timings(
            partial(_time_pipeline, functions, image, job.hardware), job.hardware
        )
    fast_path_problems = []
    for index, (apply_stage, cost) in enumerate(stages):
        cost.latency_ms = [timing[index] for timing in timings]
        network = getattr(apply_stage, "network", None)
        if problem := getattr(network, "fast_path_problem", None):
            fast_path_problems.append(f"{cost.name}: {problem}")
    return PipelineCost(
        size=(job.width, job.height),
        stages=[cost for _, cost in stages],
        latency_problem=latency_problem,
        fast_path=not fast_path_problems and not job.hardware.provider,
        fast_path_problem="; ".join(fast_path_problems) or None,
    )


def _time_pipeline(functions: list[Callable[[Pixels], Any]], image: Pixels, hardware: Hardware) -> Timing:
    """Run the stages in order, and return the latency of each."""
    latencies = []
    for apply_stage in functions:
        hardware.synchronize()
        start = time.perf_counter()
        image = apply_stage(image)
        hardware.synchronize()
        latencies.append(round(1000 * (time.perf_counter() - start), 3))
    return latencies


def _build_stage(job: ProfileJob, step: ProfileStep, image: Pixels) -> tuple[Callable[[Pixels], Any], StageCost]:
    """Return the step as a function, and the part of its cost that needs no timing."""
    from weedbench.models.checkpoint import load_weights
    from weedbench.models.factory import build_network
    from weedbench.profiling.memory import count_weight_bytes
    from weedbench.profiling.operations import count_operations, count_parameters

    component = step.config.component
    create_cost = partial(StageCost, stage=component.kind, name=component.name, latency_ms=[], working_bytes=None)
    if step.predictor is None:
        return step.config.build(), create_cost(params=0, macs=0, uncounted=[component.name], weight_bytes=0)
    network = build_network(step.config, job.class_count)
    if step.weights:
        load_weights(network, step.weights)
    predictor = step.predictor(step.config, network, step.geometry, job.hardware, job.class_count, step.onnx_path)
    rows, columns = predictor.plan_tiles(job.height, job.width)
    tile_count = len(rows.starts) * len(columns.starts)
    operations = count_operations(network, predictor.prepare_input(image)[..., : rows.tile_size, : columns.tile_size])
    return predictor, create_cost(
        params=count_parameters(network),
        # A network with no counted operator computes outside torch, so its count is unknown rather than zero.
        macs=tile_count * operations.macs if operations.macs or component.passthrough else None,
        uncounted=operations.uncounted,
        weight_bytes=step.onnx_path.stat().st_size if step.onnx_path else count_weight_bytes(predictor.network),
        tiles=tile_count,
        tile=(columns.tile_size, rows.tile_size),
    )
