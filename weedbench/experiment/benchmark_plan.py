"""Expansion of one benchmark entry into ordinary trials: one for each dataset, condition and seed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from weedbench.data.loading import resolve_dataset
from weedbench.errors import WeedbenchError
from weedbench.experiment.config import ExperimentConfig
from weedbench.experiment.planner import Plan, plan_trials
from weedbench.experiment.reference_weights import resolve_reference
from weedbench.experiment.trial import Trial
from weedbench.hardware import Hardware
from weedbench.plugins.config import ComponentConfig, resolve_component
from weedbench.results.benchmark import Benchmark, BenchmarkDataset, Condition
from weedbench.results.identity import parse_budget_label
from weedbench.results.membership import list_allowed_budgets
from weedbench.results.store import ResultStore
from weedbench.training.budget import Budget


@dataclass(frozen=True, kw_only=True)
class EntryPlanner:
    benchmark: Benchmark
    deblurrer: ComponentConfig | None
    preprocess: ComponentConfig | None
    model: ComponentConfig | None  # None stands for each dataset's reference segmenter
    training_variant: str
    joint: bool
    seeds: list[int]
    measures_cost: bool
    weights_directory: Path | None  # of the reference segmenters
    cache_directory: Path

    def create_configs(self, data_roots: Mapping[str, Path | None]) -> list[ExperimentConfig]:
        """Create a configuration for each condition of the datasets in `data_roots`. None downloads a dataset."""
        configs = []
        for name, root in data_roots.items():
            dataset = self.benchmark.get_dataset(name)
            model = self.model or resolve_reference(dataset, self.weights_directory)
            configs += [self._create_config(dataset, root, condition, model) for condition in dataset.conditions]
        return configs

    def plan_trials(
        self, configs: Sequence[ExperimentConfig], hardware: Hardware, store: ResultStore, retime: bool = False
    ) -> Plan:
        """Plan `configs`, and raise before any training if their records would not belong to the benchmark."""
        trials = []
        for trial in plan_trials(configs, hardware, self.cache_directory, store, retime).trials:
            is_timed = self.measures_cost and trial.context.dataset.name == self.benchmark.cost_dataset
            trials.append(trial.copy(defers_cost=not is_timed))
            self._check_trial(trials[-1])
        return Plan(trials, [])

    def _create_config(
        self, dataset: BenchmarkDataset, root: Path | None, condition: Condition, model: ComponentConfig
    ) -> ExperimentConfig:
        return ExperimentConfig(
            datasets=[resolve_dataset(dataset.name, root)],
            test_datasets=[None],
            class_map={},
            fold_count=None,
            blurs=[resolve_component("blur", (condition.blur or self.benchmark.train_blur).label)],
            schemes=[self._resolve_scheme(dataset, condition)],
            deblurrers=[self.deblurrer] if self.deblurrer else [],
            preprocessors=[self.preprocess],
            models=[model],
            seeds=self.seeds,
            budget=Budget(*parse_budget_label(self.benchmark.budget)),
            metrics=(),
            joint=self.joint,
            select=False,
        )

    def _resolve_scheme(self, dataset: BenchmarkDataset, condition: Condition) -> ComponentConfig:
        train_variant = dataset.get_train_variant(self.training_variant, self.joint)
        if self.deblurrer:
            test_variant = "restored" if condition.blur else "sharp_restored"
        else:
            test_variant = "blurred" if condition.blur else "sharp"
        trains_on_blur = self.deblurrer or train_variant != "sharp"
        options = {"train_blur": self.benchmark.train_blur.label} if trains_on_blur else {}
        return resolve_component("scheme", f"{train_variant}-{test_variant}", **options)

    def _check_trial(self, trial: Trial) -> None:
        spec = trial.spec
        dataset = self.benchmark.get_dataset(spec.dataset)
        if splits := [name for name, digest in dataset.data.items() if spec.data[name] != digest]:
            raise WeedbenchError(
                f"the {' and '.join(splits)} images or labels of {dataset.name!r} differ from the benchmark's; pass "
                "the complete, unchanged dataset as --data-root, or omit that option to download it"
            )
        for stage in (*trial.network_stages, *trial.teacher_stages):
            if stage.budget_label not in list_allowed_budgets(self.benchmark.budget, stage is trial.deblurrer_stage):
                raise WeedbenchError(
                    f"{stage.config} would have the budget {stage.budget_label!r}, but the benchmark's is "
                    f"{self.benchmark.budget!r}; remove its option weights="
                )
