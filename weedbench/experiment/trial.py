"""A trial: the stages behind one leaderboard row, and the id of its record."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import msgspec

from weedbench.data.scheme import RESTORATION_SOURCES, VARIANT_VIEWS, Scheme, describe_variants
from weedbench.experiment.context import ExperimentContext
from weedbench.experiment.stages.base import Stage, sort_topologically
from weedbench.experiment.stages.joint import TrainJointStage
from weedbench.experiment.stages.metric_plugins import MetricPluginStage, create_metric_plugin_stages
from weedbench.experiment.stages.metrics import ArtifactStage, MetricStage, QualityStage, ScoreStage
from weedbench.experiment.stages.prediction import PredictStage
from weedbench.experiment.stages.profiling import ProfileStage
from weedbench.experiment.stages.training import TrainDeblurrerStage, TrainModelStage, TrainStage
from weedbench.experiment.stages.views import RestoreStage, View, create_view
from weedbench.plugins.config import ComponentConfig, resolve_component
from weedbench.results.schema import ComponentSpec, HardwareSpec, ImageVariants, RunSpec, TransferSpec
from weedbench.task_specs import RESTORATION, TaskSpec
from weedbench.tasks import get_network_spec
from weedbench.utils.hashing import hash_values


@dataclass(frozen=True)
class ModelSelection:
    """How a model was chosen among its candidates."""

    validation_scores: dict[str, float]  # by label
    best_step: int | None
    candidates: tuple[ComponentConfig, ...]


@dataclass(frozen=True, kw_only=True)
class Trial:
    context: ExperimentContext
    scheme: Scheme
    scheme_label: str | None = None  # None without a model
    deblurrer: ComponentConfig | None = None
    preprocess: ComponentConfig | None = None
    model: ComponentConfig | None = None
    joint: bool = False  # whether the deblurrer and the model train together
    metrics: tuple[ComponentConfig, ...] = ()
    selection: ModelSelection | None = None
    measures_cost: bool = True
    defers_cost: bool = False  # whether to record the trial without its cost, under the same id

    def list_folds(self) -> list["Trial"]:
        """List the trials whose test images the record pools."""
        return [self]

    def copy(self, **changes: Any) -> Self:
        """Return a trial with `changes` that derives its stages and its id again."""
        return replace(self, **changes)

    @property
    def task_spec(self) -> TaskSpec:
        return get_network_spec(self.model.component.kind) if self.model else RESTORATION

    @property
    def component_configs(self) -> list[ComponentConfig]:
        """The components of the pipeline, in order."""
        return [config for config in (self.deblurrer, self.preprocess, self.model) if config]

    def list_configs(self) -> list[ComponentConfig]:
        """List every component that the trial runs, apart from its dataset and metrics."""
        configs = [self.context.blur, self.training_context.blur]
        for fold in self.list_folds():
            configs += [*fold.component_configs, *(stage.config for stage in fold.teacher_stages)]
        return configs

    @property
    def title(self) -> str:
        context = self.context
        dataset = f"{context.dataset.name} (synthetic)" if context.dataset.synthetic else context.dataset.name
        if context.transfer:
            dataset += f" trained on {context.transfer.training_dataset.name}"
        pipeline = " + ".join(config.label for config in self.component_configs)
        parts = [
            dataset,
            pipeline,
            describe_variants(self.scheme_label, context.dataset.as_captured) if self.scheme_label else None,
            "joint" if self.joint else None,
            context.blur.label,
            f"seed {context.seed}",
        ]
        return ", ".join(filter(None, parts))

    @cached_property
    def training_context(self) -> ExperimentContext:
        """The conditions under which networks are trained and selected."""
        context = self.context
        if transfer := context.transfer:
            dataset_config, dataset = transfer.training_config, transfer.training_dataset
            context = replace(context, dataset_config=dataset_config, dataset=dataset, transfer=None)
        train_blur = self.scheme.train_blur
        return replace(context, blur=resolve_component("blur", train_blur)) if train_blur else context

    @cached_property
    def deblurrer_stage(self) -> TrainDeblurrerStage | None:
        if self.joint and self.deblurrer and self.model:
            return TrainJointStage(
                self.training_context, self.deblurrer, self.model, self.scheme.train, self.preprocess, self._final_steps
            )
        return TrainDeblurrerStage(self.training_context, self.deblurrer) if self.deblurrer else None

    @cached_property
    def model_stage(self) -> TrainStage | None:
        if self.model is None:
            return None
        if isinstance(self.deblurrer_stage, TrainJointStage):
            return self.deblurrer_stage.model_stage
        return TrainModelStage(
            self.training_context,
            self.model,
            self.scheme.train,
            self.deblurrer_stage,
            self.preprocess,
            self._final_steps,
        )

    @property
    def _final_steps(self) -> int | None:
        return self.selection.best_step if self.selection else None

    @cached_property
    def test_views(self) -> list[View]:
        names = VARIANT_VIEWS[self.scheme.test]
        return [create_view(self.context, "test", name, self.deblurrer_stage) for name in names]

    @cached_property
    def metric_stages(self) -> list[list[MetricStage]]:
        """The metric stages of each test view, in view order."""
        return [self._create_metric_stages(view) for view in self.test_views]

    @cached_property
    def metric_plugin_stages(self) -> list[list[MetricPluginStage]]:
        """For each of `metrics` that applies to this trial, its stage on each test view."""
        sources = [(view, self.create_predict_stage(view)) for view in self.test_views]
        return [stages for config in self.metrics if (stages := create_metric_plugin_stages(config, sources))]

    @cached_property
    def profile_stage(self) -> ProfileStage | None:
        deblurrer = self.deblurrer_stage if self.scheme.restores_test_images else None
        steps = [step for step in (deblurrer, self.preprocess, self.model_stage) if step]
        if not steps or not self.measures_cost:
            return None
        view_name = self.test_views[-1].name
        input_view = create_view(self.context, "test", RESTORATION_SOURCES.get(view_name, view_name))
        return ProfileStage(self.context, steps, input_view)

    @cached_property
    def artifact_stages(self) -> list[ArtifactStage]:
        return [
            ArtifactStage(view, view.stage.source) for view in self.test_views if isinstance(view.stage, RestoreStage)
        ]

    @property
    def network_stages(self) -> list[TrainStage]:
        return [stage for stage in (self.deblurrer_stage, self.model_stage) if stage]

    @property
    def teacher_stages(self) -> list[TrainStage]:
        return [stage.teacher for stage in self.network_stages if stage.teacher]

    @property
    def final_stages(self) -> list[Stage]:
        """The stages whose results go into the record. All others are their dependencies."""
        stages = [*self.artifact_stages, *self._identifying_stages]
        return [stage for stage in stages if not (self.defers_cost and stage is self.profile_stage)]

    @property
    def output_stages(self) -> list[Stage]:
        """The stages that produce the scored images and predictions."""
        views = [(fold, view) for fold in self.list_folds() for view in fold.test_views]
        return [stage for fold, view in views for stage in (view.stage, fold.create_predict_stage(view)) if stage]

    @property
    def _identifying_stages(self) -> list[Stage]:
        stages: list[Stage] = [stage for view_stages in self.metric_stages for stage in view_stages]
        return [*stages, self.profile_stage] if self.profile_stage else stages

    @cached_property
    def spec(self) -> RunSpec:
        context = self.context
        split_contexts = {"train": self.training_context, "val": self.training_context, "test": context}
        stages = sort_topologically([*self.artifact_stages, *self._identifying_stages], skip_satisfied=False)
        revisions = {stage.name: stage.revision for stage in stages}
        revisions |= {f"{stage.config.component.kind} recipe": stage.paper_revision for stage in self.network_stages}
        revisions["teacher recipe"] = max((stage.paper_revision for stage in self.teacher_stages), default=1)
        return RunSpec(
            task=self.task_spec.name,
            dataset=context.dataset.name,
            data={name: source.hash_split(name, "image", "labels", "twin") for name, source in split_contexts.items()},
            split=hash_values(context.split_ids)[:12],
            scheme=self.scheme_label,
            sides=ImageVariants(train=self.scheme.train, test=self.scheme.test),
            blur=describe_component(context.blur),
            deblurrer=describe_component(self.deblurrer) if self.deblurrer else None,
            preprocess=describe_component(self.preprocess) if self.preprocess else None,
            model=describe_component(self.model) if self.model else None,
            candidates=sorted(self.selection.validation_scores) if self.selection else None,
            budget="+".join(dict.fromkeys(stage.budget_label for stage in self.network_stages)) or context.budget.label,
            seed=context.seed,
            hardware=msgspec.convert(context.hardware.fingerprint, HardwareSpec),
            stage_revisions={name: revision for name, revision in revisions.items() if revision > 1},
            joint=self.joint,
            transfer=self._describe_transfer(),
        )

    @cached_property
    def run_id(self) -> str:
        """The record's id. The prefix keeps spreadsheets from reading it as a number."""
        stage_ids = [stage.id for stage in self._identifying_stages]
        parts: list[Any] = [msgspec.to_builtins(self.spec), self.context.dataset.classes, stage_ids]
        # Groups determine the interval.
        if groups := {sample.id: sample.group for sample in self.context.splits["test"] if sample.group != sample.id}:
            parts.append(groups)
        # The cache may hold weights that were trained on another device or in another precision.
        if any(stage.find_training_numerics() != stage.planned_numerics for stage in self.network_stages):
            parts.append([stage.find_training_numerics() for stage in self.network_stages])
        return "r" + hash_values(*parts)[:12]

    def create_predict_stage(self, view: View) -> PredictStage | None:
        return PredictStage(view, self.model_stage, self.preprocess) if self.model_stage else None

    def _describe_transfer(self) -> TransferSpec | None:
        if (transfer := self.context.transfer) is None:
            return None
        split = hash_values(self.training_context.split_ids)[:12]
        return TransferSpec(dataset=transfer.training_dataset.name, split=split, class_map=dict(transfer.class_map))

    def _create_metric_stages(self, view: View) -> list[MetricStage]:
        stages: list[MetricStage] = []
        if predictions := self.create_predict_stage(view):
            stages.append(ScoreStage(predictions))
        stages.append(QualityStage(view))
        return stages


def describe_component(config: ComponentConfig) -> ComponentSpec:
    return ComponentSpec(label=config.label, **config.fingerprint)
