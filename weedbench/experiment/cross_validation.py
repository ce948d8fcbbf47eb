"""A cross-validation: one trial per fold, and one record that pools their test images."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import chain
from typing import Any, Self

import msgspec

from weedbench.experiment.stages.base import Stage
from weedbench.experiment.stages.metric_plugins import MetricPluginStage
from weedbench.experiment.stages.profiling import ProfileStage
from weedbench.experiment.stages.training import TrainStage
from weedbench.experiment.trial import Trial, describe_component
from weedbench.results.schema import RunSpec
from weedbench.utils.hashing import hash_values


@dataclass(frozen=True, kw_only=True)
class CrossValidation(Trial):
    """The inherited fields are those of the first fold, which also supplies the figures and the cost."""

    folds: tuple[Trial, ...]

    @classmethod
    def from_folds(cls, folds: Sequence[Trial]) -> Self:
        first = folds[0]
        # Folds that selected different models have no common cost.
        measures_cost = first.measures_cost and all(fold.model == first.model for fold in folds)
        return cls(
            **{field.name: getattr(first, field.name) for field in fields(Trial)},
            folds=tuple(replace(fold, measures_cost=measures_cost and fold is first) for fold in folds),
        )

    def list_folds(self) -> list[Trial]:
        return list(self.folds)

    def copy(self, **changes: Any) -> Self:
        return self.from_folds([fold.copy(**changes) for fold in self.folds])

    @property
    def title(self) -> str:
        return f"{super().title}, {len(self.folds)} folds"

    @cached_property
    def profile_stage(self) -> ProfileStage | None:
        return self.folds[0].profile_stage

    @cached_property
    def metric_plugin_stages(self) -> list[list[MetricPluginStage]]:
        stages_by_metric = zip(*(fold.metric_plugin_stages for fold in self.folds), strict=True)
        return [list(chain.from_iterable(stages)) for stages in stages_by_metric]

    @property
    def network_stages(self) -> list[TrainStage]:
        return [stage for fold in self.folds for stage in fold.network_stages]

    @property
    def final_stages(self) -> list[Stage]:
        return [stage for fold in self.folds for stage in fold.final_stages]

    @cached_property
    def spec(self) -> RunSpec:
        specs = [fold.spec for fold in self.folds]
        candidates = {config.label: config for config in self.selection.candidates} if self.selection else {}
        return msgspec.structs.replace(
            specs[0],
            data={name: hash_values([spec.data[name] for spec in specs]) for name in specs[0].data},
            split=hash_values([spec.split for spec in specs])[:12],
            folds=len(specs),
            candidate_models=[describe_component(candidates[label]) for label in sorted(candidates)],
        )

    @cached_property
    def run_id(self) -> str:
        return "r" + hash_values(msgspec.to_builtins(self.spec), [fold.run_id for fold in self.folds])[:12]
