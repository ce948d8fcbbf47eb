"""The stages that a run would compute, with a rough estimate of their duration on this machine."""

import math
import time
from itertools import groupby
from typing import Any

import torch
from torch import nn

from weedbench.experiment.added_metrics import list_pending_stages
from weedbench.experiment.model_selection import create_validation_stages, select_best_trial
from weedbench.experiment.planner import Plan
from weedbench.experiment.stages.base import Stage, sort_topologically
from weedbench.experiment.stages.metric_plugins import MetricPluginStage
from weedbench.experiment.stages.metrics import ArtifactStage, MetricStage
from weedbench.experiment.stages.network import NetworkStage
from weedbench.experiment.stages.onnx import ExportStage, QuantizeStage
from weedbench.experiment.stages.prediction import PredictStage
from weedbench.experiment.stages.profiling import ProfileStage
from weedbench.experiment.stages.training import TrainStage
from weedbench.experiment.stages.views import BlurStage, RestoreStage
from weedbench.hardware import Hardware
from weedbench.models.factory import round_up_input_size
from weedbench.plugins.options import RECIPE_OPTION_NAMES
from weedbench.profiling.operations import count_operations
from weedbench.training.setup import resolve_input_geometry, resolve_recipe, skips_training

# The throughput of a whole network, as a fraction of that of one large convolution. Small networks reach less.
TRAINING_EFFICIENCY = 0.4
INFERENCE_EFFICIENCY = 0.65
IO_SECONDS_PER_MEGAPIXEL = 0.25
PROCESS_START_SECONDS = 8
ONNX_CONVERSION_SECONDS = 20
PROFILE_PASS_COUNT = 5


def estimate_stages(plan: Plan) -> list[dict[str, Any]]:
    """Return each stage's title, state and estimated seconds, in execution order."""
    candidates = [trial for group in plan.candidate_groups for trial in group]
    validation_stages = [stage for trial in candidates for stage in create_validation_stages(trial)]
    can_select = all(stage.is_cached() for stage in validation_stages)
    # Until the selection is known, the first candidate represents its group.
    trials = [*plan.trials, *(select_best_trial(group) if can_select else group[0] for group in plan.candidate_groups)]
    pending_stages = [stage for trial in trials for stage in list_pending_stages(trial)]
    final_stages = [stage for trial in trials for stage in trial.final_stages]
    required_ids = {stage.id for stage in sort_topologically([*validation_stages, *pending_stages])}
    estimator = _DurationEstimator(trials[0].context.hardware)
    rows = []
    listed_profiles = set()
    for stage in sort_topologically([*validation_stages, *final_stages, *pending_stages]):
        if isinstance(stage, ProfileStage) and not stage.uses_test_image:  # shared by all trainings of a pipeline
            if stage.fingerprint in listed_profiles:
                continue
            listed_profiles.add(stage.fingerprint)
        state = "cached" if stage.is_cached() else "to run" if stage.id in required_ids else "recorded"
        seconds = math.ceil(estimator.estimate_seconds(stage)) if state == "to run" else 0
        rows.append({"stage": stage.title, "state": state, "seconds": seconds})
    return rows


def estimate_stages_by_dataset(plan: Plan) -> list[dict[str, Any]]:
    """Estimate a plan without model selection, with the dataset's name before each stage's title."""
    rows = []
    for dataset, trials in groupby(plan.trials, lambda trial: trial.context.dataset.name):
        rows += [row | {"stage": f"{dataset}: {row['stage']}"} for row in estimate_stages(Plan(list(trials), []))]
    return rows


def _measure_macs_per_second(hardware: Hardware) -> float:
    convolution = nn.Conv2d(128, 128, 3, padding=1).to(hardware.device)
    size = 512 if hardware.is_gpu else 96
    batch = torch.ones(1, 128, size, size, device=hardware.device).contiguous(memory_format=torch.channels_last)
    durations = []
    with torch.no_grad(), hardware.autocast(), hardware.limit_threads():
        for _ in range(4):
            start = time.perf_counter()
            convolution(batch)
            hardware.synchronize()
            durations.append(time.perf_counter() - start)
    return convolution.weight.numel() * size**2 / min(durations)


class _DurationEstimator:
    def __init__(self, hardware: Hardware) -> None:
        self.macs_per_second = _measure_macs_per_second(hardware)
        self.networks: dict[object, tuple[nn.Module, float]] = {}

    def estimate_seconds(self, stage: Stage) -> float:
        pixel_count = math.prod(stage.context.get_image_size("test"))
        io_seconds = IO_SECONDS_PER_MEGAPIXEL * pixel_count / 1e6
        match stage:
            case TrainStage():
                return 1 if stage.find_saved_training() else self._estimate_training(stage)
            case ExportStage() | QuantizeStage():
                return ONNX_CONVERSION_SECONDS
            case ProfileStage():
                return PROCESS_START_SECONDS + PROFILE_PASS_COUNT * sum(map(self._estimate_inference, stage.networks))
            case BlurStage():
                return io_seconds * len(stage.context.splits[stage.split])
            case RestoreStage():
                return (io_seconds + self._estimate_inference(stage.deblurrer)) * len(stage.source.sharp_samples)
            case ArtifactStage():
                return io_seconds * len(stage.view.sharp_samples)
            case PredictStage():
                return (io_seconds + self._estimate_inference(stage.model)) * len(stage.view.sharp_samples)
        assert isinstance(stage, MetricStage)
        macs = stage.metric.macs_per_pixel * pixel_count if isinstance(stage, MetricPluginStage) else 0
        return (io_seconds + macs / self.macs_per_second) * len(stage.view.sharp_samples)

    def _analyze_network(self, stage: NetworkStage) -> tuple[nn.Module, float]:
        """Return the stage's network and its multiply-accumulates per pixel."""
        key = stage.config.without_settings(*RECIPE_OPTION_NAMES).label, stage.config.bands
        if key not in self.networks:
            network = stage.build_network()
            # A model's backbone downsamples strongly, so a small input would distort its count.
            size = round_up_input_size(network, 96 if stage.task.spec.predicts_classes else 32)
            macs = count_operations(network, torch.full((1, len(stage.config.bands), size, size), 0.5)).macs
            self.networks[key] = network, macs / size**2
        return self.networks[key]

    def _estimate_inference(self, stage: NetworkStage) -> float:
        """Return the seconds for one test image."""
        network, macs_per_pixel = self._analyze_network(stage)
        context = stage.context
        image_size = context.get_image_size("test")
        geometry = resolve_input_geometry(
            stage.task, network, stage.config, context.budget, image_size, context.splits["train"]
        )
        macs = macs_per_pixel * math.prod(geometry.get_size(*image_size))
        return macs / (INFERENCE_EFFICIENCY * self.macs_per_second)

    def _estimate_training(self, stage: TrainStage) -> float:
        network, macs_per_pixel = self._analyze_network(stage)
        if skips_training(network, stage.config):
            return 1
        budget = stage.context.budget
        recipe = resolve_recipe(stage.task, network, stage.config, budget)
        macs_per_step = macs_per_pixel * recipe.batch * (recipe.resize or recipe.crop) ** 2
        step_count = budget.count_steps(stage.task.spec, recipe, macs_per_step, len(stage.context.splits["train"]))
        # The backward pass costs about twice the forward pass.
        teacher = stage.teacher
        teacher_ratio = self._analyze_network(teacher)[1] / macs_per_pixel if teacher and macs_per_pixel else 0
        return (3 + teacher_ratio) * step_count * macs_per_step / (TRAINING_EFFICIENCY * self.macs_per_second)
