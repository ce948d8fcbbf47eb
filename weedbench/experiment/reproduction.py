"""Repetition of a recorded run, in a cache and a results directory of its own, so that every stage is computed."""

import logging
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock

from weedbench.errors import InvalidFileError, WeedbenchError
from weedbench.experiment.cluster import open_cluster
from weedbench.experiment.config import ExperimentConfig
from weedbench.experiment.datasets import DatasetLoader
from weedbench.experiment.dry_run import estimate_stages
from weedbench.experiment.executor import Executor
from weedbench.experiment.planner import Plan, plan_trials
from weedbench.experiment.recorded_components import RecordResolver
from weedbench.experiment.reference_weights import resolve_reference
from weedbench.hardware import Hardware, HardwareUnavailableError, resolve_hardware
from weedbench.plugins.config import ComponentConfig, resolve_component
from weedbench.plugins.local_files import record_local_files
from weedbench.plugins.registry import get_registry
from weedbench.results.benchmark import DEBLURRING_TRACK, load_benchmark
from weedbench.results.identity import get_training_budget, parse_budget_label
from weedbench.results.membership import find_membership
from weedbench.results.schema import ComponentSpec, Record, Split
from weedbench.results.store import ResultStore
from weedbench.task_specs import RESTORATION, get_task_spec
from weedbench.training.budget import Budget

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Reproduction:
    record: Record
    config: ExperimentConfig
    datasets: DatasetLoader  # which reads the user's cache, for downloads and scans
    profile: str | Path | None  # by default, like the record's
    precision: str | None

    @property
    def directory(self) -> Path:
        """It lies in the cache, which a cluster shares. It outlives only an interrupted or failed reproduction."""
        return self.datasets.cache_directory / "reproductions" / self.record.run

    def estimate_stages(self) -> list[dict[str, Any]]:
        return estimate_stages(self._plan_trials(resolve_hardware(*self._select_hardware(is_local=True))))

    def compute_record(self, cluster: str | None) -> Record:
        profile, precision = self._select_hardware(is_local=cluster is None)
        with self._open_directory(), open_cluster(cluster, profile, precision) as workers:
            hardware = workers.resolve_hardware() if workers else resolve_hardware(profile, precision)
            # The thread count changes the order of sums, and with it a whole training.
            match = re.search(r", (\d+) CPU thread", self.record.spec.hardware.name)
            if (
                match
                and not self.profile
                and 0 < int(match[1]) <= (hardware.threads if workers else os.cpu_count() or 1)
            ):
                hardware = replace(hardware, threads=int(match[1]))
            executor = Executor(ResultStore(self.directory / "results"), workers.compute_stages if workers else None)
            records = executor.run_plan(self._plan_trials(hardware))
            if executor.failures:
                raise WeedbenchError("\n".join(dict.fromkeys(message for _, message in executor.failures.values())))
            return records[0]

    @contextmanager
    def _open_directory(self) -> Iterator[None]:
        self.directory.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.directory.with_suffix(".lock")):
            yield
            shutil.rmtree(self.directory)

    def _select_hardware(self, is_local: bool) -> tuple[str | Path, str]:
        """Return the profile and the precision. A CPU stands in for a recorded device that this machine lacks."""
        recorded = self.record.spec.hardware
        if self.profile:
            return self.profile, self.precision or "auto"
        precision = self.precision or recorded.precision
        suffix = "-onnx" if recorded.provider and precision in ("float32", "int8") else ""
        profile = {"cuda": f"cuda{suffix}", "mps": "mps"}.get(recorded.device, f"cpu{suffix}")
        try:
            if is_local:
                resolve_hardware(profile, precision)
        except HardwareUnavailableError as error:
            logger.warning("Reproducing on the CPU, since %s", error)
            return f"cpu{suffix}", precision if suffix else self.precision or "auto"
        return profile, precision

    def _plan_trials(self, hardware: Hardware) -> Plan:
        store = ResultStore(self.directory / "results")
        plan = plan_trials([self.config], hardware, self.directory / "stages", store, datasets=self.datasets)
        # Without a model, the plan also has the row of the blurred images.
        trials = [
            trial for trial in plan.trials if trial.model or bool(trial.deblurrer) == bool(self.record.spec.deblurrer)
        ]
        return Plan(
            [trial.copy(measures_cost=False) for trial in trials],
            [[trial.copy(measures_cost=False) for trial in group] for group in plan.candidate_groups],
        )


def build_config(resolver: RecordResolver, data: str | Path | None, test_data: str | Path | None) -> ExperimentConfig:
    """Build the configuration whose only row is that of the resolver's record."""
    record = resolver.record
    spec = record.spec
    kind = get_task_spec(spec.task).kind
    if test_data and not spec.transfer:
        raise WeedbenchError(f"{record.run} was trained and tested on one dataset; pass it as --data, not --test-data")

    def resolve_spec(kind: str, component: ComponentSpec | None, role: str = "") -> list[ComponentConfig]:
        return [resolver.resolve_fingerprint(kind, msgspec.to_builtins(component), role)] if component else []

    _register_reference(record, resolver.cache_directory)
    if record.candidates:
        models = [model for candidate in record.candidates for model in resolve_spec(kind, candidate)]
    else:  # a record of release 0.2.0 has only the labels of the other candidates
        other_labels = [label for label in record.search or {} if spec.model and label != spec.model.label]
        models = resolve_spec(kind, spec.model, "model") + [
            resolver.resolve_label(kind, label) for label in other_labels
        ]
    metrics = [resolver.resolve_fingerprint("metric", result.component) for result in record.metrics]
    if "lpips" in record.images[0] and not any("lpips" in result.columns for result in record.metrics):
        metrics.append(resolver.resolve_label("metric", "lpips"))
    return ExperimentConfig(
        datasets=[resolver.resolve_dataset((spec.transfer or spec).dataset, data, "--data")],
        test_datasets=[resolver.resolve_dataset(spec.dataset, test_data, "--test-data") if spec.transfer else None],
        class_map=spec.transfer.class_map if spec.transfer else {},
        fold_count=spec.folds,
        blurs=resolve_spec("blur", spec.blur),
        schemes=[resolver.resolve_label("scheme", re.sub(r"^given-", "sharp-", spec.scheme))] if spec.scheme else [],
        deblurrers=resolve_spec(RESTORATION.kind, spec.deblurrer, "deblurrer") or [_resolve_passthrough()],
        preprocessors=[*resolve_spec("preprocess", spec.preprocess)] or [None],
        models=models,
        seeds=[spec.seed],
        budget=Budget(*parse_budget_label(get_training_budget(record) or Budget().name)),
        metrics=tuple(metrics),
        joint=spec.joint,
        select=bool(spec.candidates),
    )


def _register_reference(record: Record, cache_directory: Path) -> None:
    """Store the path of a deblurring-track record's published segmenter in the cache, where the resolver looks."""
    benchmark = load_benchmark()
    membership = find_membership(record, benchmark)
    if membership and membership.track == DEBLURRING_TRACK:
        with suppress(InvalidFileError):  # the results directory may have a copy
            record_local_files(cache_directory, [resolve_reference(benchmark.get_dataset(membership.dataset), None)])


def _resolve_passthrough() -> ComponentConfig:
    """Resolve the deblurrer that stands for none, with which a scheme may still name restored images."""
    components = get_registry().list_components(RESTORATION.kind)
    return resolve_component(
        RESTORATION.kind, next(component.name for component in components if component.passthrough)
    )


def read_recorded_splits(record: Record, config: ExperimentConfig, store: ResultStore) -> dict[str, Split | None]:
    """Return the split of each dataset of `config`, by its repr. Without its file, only the test ids are known."""
    spec = record.spec
    split = store.read_split(spec) or {"test": [image["id"] for image in record.images]}
    if spec.transfer:
        return {repr(config.datasets[0]): store.read_split(spec.transfer), repr(config.test_datasets[0]): split}
    return {repr(config.datasets[0]): split}
