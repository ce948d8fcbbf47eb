"""The stage that measures the cost of a pipeline."""

from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import torch

from weedbench.cache.store import CacheEntry
from weedbench.data.sample import Sample
from weedbench.experiment.context import ExperimentContext
from weedbench.experiment.stages.base import Stage
from weedbench.experiment.stages.network import NetworkStage
from weedbench.experiment.stages.views import View
from weedbench.metrics.cost import PipelineCost
from weedbench.plugins.config import ComponentConfig
from weedbench.plugins.options import DISTILLATION_OPTION_NAMES, JOINT_OPTION_NAMES, RECIPE_OPTION_NAMES
from weedbench.profiling.profiler import ProfileJob, ProfileStep, profile_in_subprocess
from weedbench.tasks import get_network_spec
from weedbench.utils.band_names import RGB_BANDS

TRAINING_OPTIONS = (
    "weights",
    "weight_classes",
    "finetune",
    "pretrained",
    *RECIPE_OPTION_NAMES,
    *DISTILLATION_OPTION_NAMES,
    *JOINT_OPTION_NAMES,
)


class ProfileStage(Stage):
    """Cost usually follows from the architectures, so all trainings of a pipeline share one profile.

    Where it depends on the input, as a detector's does, the trained pipeline is measured on an image of `input_view`.
    """

    name = "profile"
    revision = 1
    is_exclusive = True

    def __init__(
        self, context: ExperimentContext, steps: Sequence[NetworkStage | ComponentConfig], input_view: View
    ) -> None:
        self.steps = steps
        self.input_view = input_view
        self.image_size = context.get_image_size("test")
        self.networks = [step for step in steps if isinstance(step, NetworkStage)]
        configs = (step.config if isinstance(step, NetworkStage) else step for step in steps)
        self.configs = [config.without_settings(*TRAINING_OPTIONS) for config in configs]
        self.class_count = len(self.networks[-1].classes)
        self.uses_test_image = get_network_spec(self.networks[-1].config.component.kind).cost_depends_on_input
        runtime_version = version("onnxruntime") if context.hardware.provider else torch.__version__
        parameters = [
            [config.fingerprint for config in self.configs],
            self.class_count,
            self.image_size,
            [context.hardware.fingerprint, runtime_version],
        ]
        if len(context.dataset.bands) != len(RGB_BANDS):
            parameters.append(len(context.dataset.bands))
        inputs = [*self.networks, *(network.onnx_stage for network in self.networks)]
        if self.uses_test_image:
            parameters.append(input_view.image_hash)
            inputs.append(input_view.stage)
        super().__init__(context, f"profile {' + '.join(config.label for config in self.configs)}", parameters, inputs)

    def get_input_content(self) -> Any:
        """Include the release, so that a new row is timed on its fast path. Run ids do not depend on this."""
        if self.uses_test_image:
            return [super().get_input_content(), version("weedbench")]
        return [[asdict(network.get_record().framing) for network in self.networks], version("weedbench")]

    def compute_result(self, directory: Path) -> dict[str, Any]:
        sample = self._find_test_sample() if self.uses_test_image else None
        image = sample.image if sample else None
        steps = list(map(self._create_step, self.configs, self.steps))
        cost = profile_in_subprocess(
            ProfileJob(steps, self.class_count, *self.image_size, self.context.hardware, image)
        )
        if sample:
            cost.measured_on = f"{self.input_view.name} test image {sample.id}"
        return {**msgspec.to_builtins(cost), "invocation": self.context.invocation_id}

    def is_reusable(self, entry: CacheEntry) -> bool:
        """Measure again if `retime` is set or the device was busy, but only once per invocation."""
        if entry.result.get("invocation") == self.context.invocation_id:
            return True
        return not (self.context.retime or entry.result.get("latency_problem"))

    def get_cost(self) -> PipelineCost:
        return msgspec.convert(self.get_entry().result, PipelineCost)

    def _find_test_sample(self) -> Sample:
        """Return an image of the typical size. `input_view` must be computed, since the device lock is held."""
        metadata = self.context.dataset.scan().metadata
        return next(sample for sample in self.input_view.load_samples() if metadata[sample.id].size == self.image_size)

    def _create_step(self, config: ComponentConfig, step: NetworkStage | ComponentConfig) -> ProfileStep:
        if not isinstance(step, NetworkStage):
            return ProfileStep(config)
        weights = step.get_weights_path() if self.uses_test_image else None
        return ProfileStep(config, step.task.predictor, step.get_record().framing, weights, step.get_onnx_path())
