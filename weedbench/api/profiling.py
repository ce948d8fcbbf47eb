"""Measuring the cost of a pipeline, and checking the hardware."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from weedbench.api.components import DEFAULT_CLASS_COUNT
from weedbench.api.shorthands import split_extra_arguments
from weedbench.data.images import MAX_PIXELS
from weedbench.errors import WeedbenchError
from weedbench.plugins.config import ComponentConfig, resolve_component
from weedbench.task_specs import find_task_spec, list_model_specs
from weedbench.tasks import load_task
from weedbench.training.budget import Budget

if TYPE_CHECKING:
    import pandas as pd

    from weedbench.profiling.profiler import ProfileStep


def profile(
    *,
    deblur: str | None = None,
    seg: str | None = None,
    det: str | None = None,
    cls: str | None = None,
    preprocess: str | None = None,
    size: str | tuple[int, int] = "1296x966",
    classes: int = DEFAULT_CLASS_COUNT,
    budget: str | None = None,
    hardware: str | Path = "auto",
    precision: str = "auto",
    **shorthands: Any,
) -> "pd.DataFrame":
    """Measure the cost of one pipeline on one image of noise. It needs no dataset and no training.

    Args:
        deblur: The deblurrer.
        seg: The segmenter. At most one model can be given.
        det: The detector.
        cls: The classifier.
        preprocess: A preprocessor, applied before the model.
        size: The image size, as "WIDTHxHEIGHT" or (width, height).
        classes: The class count.
        budget: The budget, which matters only for the scale at which a model sees the image.
        hardware: The name or file of a hardware profile.
        precision: "float32", "bfloat16", "float16" or "int8". By default bfloat16 where it is native, else float32.
        **shorthands: `NAME=True` selects the preprocessor NAME.

    Returns:
        A row for the whole pipeline, then one per component. If the device was never quiet, the latencies are
        empty and `latency_problem` says why. `fast_path_problem` says why a network ran unoptimized.

    Raises:
        WeedbenchError: An argument is invalid, or the pipeline failed or exceeded the profile's memory cap.
    """
    other_models, preprocessors = split_extra_arguments(shorthands)
    flags = {"seg": seg, "det": det, "cls": cls, **other_models}
    models = {spec.kind: flags[spec.flag] for spec in list_model_specs() if flags.get(spec.flag)}
    names = {"deblurrer": deblur, "preprocess": preprocessors[-1] if preprocessors else preprocess, **models}
    configs = [resolve_component(kind, text) for kind, text in names.items() if text]
    if not configs or len(models) > 1:
        raise WeedbenchError("name one pipeline to profile: a deblurrer, one model, or both")
    width, height = _parse_size(size)

    import pandas as pd

    from weedbench.experiment.pipeline_cost import measure_pipeline_cost
    from weedbench.hardware import resolve_hardware
    from weedbench.results.rows import summarize_cost

    device = resolve_hardware(hardware, precision)
    steps = [_create_step(config, classes, Budget(budget or "quick"), (height, width)) for config in configs]
    pipeline_cost = measure_pipeline_cost(steps, classes, (width, height), device)
    costs = pipeline_cost.stages
    device.check_memory_cap(summarize_cost(costs, device.is_gpu).memory_mib)

    parts = [("pipeline", " + ".join(config.label for config in configs), costs)]
    parts += [(config.component.kind, config.label, [cost]) for config, cost in zip(configs, costs, strict=True)]
    weights = "user-supplied" if any(step.weights for step in steps) else "random"
    conditions = {
        "image_size": f"{width}x{height}",
        "hardware": device.fingerprint["name"],
        "precision": device.precision,
        "measured_on": f"noise, with {weights} weights",
        "latency_problem": pipeline_cost.latency_problem,
        "fast_path": pipeline_cost.fast_path,
        "fast_path_problem": pipeline_cost.fast_path_problem,
    }
    return pd.DataFrame(
        {"stage": stage, "name": name, **summarize_cost(part_costs, device.is_gpu).to_columns(), **conditions}
        for stage, name, part_costs in parts
    )


def doctor(hardware: str | Path = "auto", precision: str = "auto") -> "pd.DataFrame":
    """Run each operator that networks need, forwards and backwards, and compare it with float32 on the CPU.

    Args:
        hardware: The name or file of a hardware profile.
        precision: The precision to check.

    Returns:
        A row per operator, with `passed` and any `problem`.

    Raises:
        WeedbenchError: The hardware is unavailable.
    """
    import pandas as pd

    from weedbench.checks.operators import check_operators
    from weedbench.hardware import resolve_hardware

    device = resolve_hardware(hardware, precision)
    if device.provider:  # the provider is available; the operators are torch's, which still trains
        device = device.training_hardware
    conditions = {"hardware": device.fingerprint["name"], "precision": device.precision}
    return pd.DataFrame([{**row, **conditions} for row in check_operators(device)])


def _parse_size(size: str | tuple[int, int]) -> tuple[int, int]:
    match = re.fullmatch(r"([1-9]\d*)[xX]([1-9]\d*)", size if isinstance(size, str) else "{}x{}".format(*size))
    if not match or int(match[1]) * int(match[2]) > MAX_PIXELS:
        limit = MAX_PIXELS // 10**6
        raise WeedbenchError(f"size {size}: expected WIDTHxHEIGHT, as in 1296x966, up to {limit} megapixels")
    return int(match[1]), int(match[2])


def _create_step(
    config: ComponentConfig, class_count: int, budget: Budget, image_size: tuple[int, int]
) -> "ProfileStep":
    from weedbench.profiling.profiler import ProfileStep

    if find_task_spec(config.component.kind) is None:
        return ProfileStep(config)

    from weedbench.models.factory import build_network, load_initial_weights
    from weedbench.training.setup import resolve_input_geometry

    task = load_task(config.component.kind)
    network = build_network(config, class_count)
    if "weights" in config.settings:
        load_initial_weights(network, config)
    geometry = resolve_input_geometry(task, network, config, budget, image_size)
    return ProfileStep(config, task.predictor, geometry, config.settings.get("weights"))
