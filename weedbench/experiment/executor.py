"""Execution of the trials that have no record yet. A failed trial is logged, and the others continue."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from weedbench.errors import WeedbenchError, format_error_location, truncate_list
from weedbench.experiment.added_metrics import list_pending_stages, verify_weights, write_metric_results
from weedbench.experiment.model_selection import create_validation_stages, select_best_trial
from weedbench.experiment.planner import Plan
from weedbench.experiment.record_builder import build_record
from weedbench.experiment.saved_predictions import save_predictions
from weedbench.experiment.stages.base import Stage, sort_topologically
from weedbench.experiment.stored_splits import describe_draw
from weedbench.experiment.supplied_weights import check_supplied_weights
from weedbench.experiment.trial import Trial
from weedbench.plugins.local_files import record_dataset_options, record_dataset_path, record_local_files
from weedbench.results.leaderboard import update_leaderboard
from weedbench.results.metric_columns import apply_metric_results
from weedbench.results.rows import build_row
from weedbench.results.schema import Record
from weedbench.results.store import ResultStore

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.5  # between attempts on trials whose stages another process is computing

Jobs = list[tuple[Trial, Sequence[Stage]]]  # trials, each with the stages to compute for it


@dataclass
class Executor:
    store: ResultStore
    compute_remotely: Callable[[Sequence[Stage]], None] | None = None  # fills the shared cache from a cluster
    draws_figures: bool = True
    updates_tables: bool = True  # whether to write the CSVs, after each record
    failures: dict[str, tuple[Trial, str]] = field(default_factory=dict)  # by run id, with the error message
    saved_stage_ids: set[str] = field(default_factory=set)

    def run_plan(self, plan: Plan) -> list[Record]:
        """Return the record of each trial that did not fail."""
        candidates = [trial for group in plan.candidate_groups for trial in group]
        for trial in (*plan.trials, *candidates):
            record_local_files(trial.context.cache_directory, [*trial.list_configs(), *trial.metrics])
            for context in (trial.context, trial.training_context):
                record_dataset_path(context.cache_directory, context.dataset.name, context.dataset_config)
            with self._capture_failure(trial, logging.DEBUG):
                for fold in trial.list_folds():
                    for stage in fold.network_stages:
                        check_supplied_weights(stage.config, fold.context)
        validation_jobs: Jobs = [(trial, create_validation_stages(trial)) for trial in candidates]
        self._validate_jobs([*validation_jobs, *self._list_pending_jobs(plan.trials)])
        validated = {trial.run_id for trial in self._compute_jobs(validation_jobs)}
        groups = ([trial for trial in group if trial.run_id in validated] for group in plan.candidate_groups)
        selected = [select_best_trial(group) for group in groups if group]
        trials = list({trial.run_id: trial for trial in (*plan.trials, *selected)}.values())
        timing_jobs = self._list_timing_jobs(trials)
        recorded_trials = {trial.run_id: trial for trial in trials}
        for trial in self._compute_jobs(self._list_pending_jobs(trials)):
            with self._capture_failure(trial):
                if not self.store.has_record(trial.spec.dataset, trial.run_id):
                    # A copy derives its id again, now that it is known which weights the cache supplied.
                    recorded_trials[trial.run_id] = trial.copy()
                    self._write_record(recorded_trials[trial.run_id])
                write_metric_results(recorded_trials[trial.run_id])
                self._save_predictions(recorded_trials[trial.run_id])
        for trial in self._compute_jobs(timing_jobs):
            self._write_timing(trial)
        records = self._read_records([trial for key, trial in recorded_trials.items() if key not in self.failures])
        if self.updates_tables:
            for dataset in {record.spec.dataset for record in records}:
                update_leaderboard(self.store, dataset)
        for run_id, (trial, message) in self.failures.items():
            self.store.add_failure(run_id, trial.spec, message)
        return records

    def format_failures(self) -> str:
        """Return each distinct error with the trials that it failed."""
        titles_by_message: dict[str, list[str]] = {}
        for trial, message in self.failures.values():
            titles_by_message.setdefault(message, []).append(trial.title)
        lines = []
        for message, titles in titles_by_message.items():
            lines += [message, *(f"    failed: {title}" for title in titles)]
        return "\n".join([*lines, f"The errors are stored in {self.store.failure_directory}; run again to retry."])

    def _list_pending_jobs(self, trials: Sequence[Trial]) -> Jobs:
        return [(trial, stages) for trial in trials if (stages := list_pending_stages(trial))]

    def _list_timing_jobs(self, trials: Sequence[Trial]) -> Jobs:
        """List the recorded trials to time again: on request, or if the latency is missing and the weights exist."""
        jobs: Jobs = []
        for trial in trials:
            if (
                trial.profile_stage
                and not trial.defers_cost
                and self.store.has_record(trial.spec.dataset, trial.run_id)
            ):
                with self._capture_failure(trial):
                    cost = self._read_record(trial).cost
                    has_weights = (stage.is_cached() or stage.find_saved_training() for stage in trial.network_stages)
                    if trial.context.retime or ((cost is None or cost.latency_problem) and all(has_weights)):
                        jobs.append((trial, [trial.profile_stage]))
        return jobs

    def _validate_jobs(self, jobs: Jobs) -> None:
        """Report invalid weights or a failed download before any computation. Raise if no job can run."""
        if not jobs:
            return
        self.store.check_writable()
        hardware = jobs[0][0].spec.hardware
        logger.info("Rows to compute on %s in %s: %d", hardware.name, hardware.precision, len(jobs))
        for trial, stages in jobs:
            with self._capture_failure(trial, logging.DEBUG):
                for stage in sort_topologically(stages):
                    stage.validate_once()
        messages = dict.fromkeys(message for _, message in self.failures.values())
        if all(trial.run_id in self.failures for trial, _ in jobs):
            raise WeedbenchError("\n".join(messages))
        for message in messages:
            logger.warning("Some rows cannot run: %s", message)

    def _compute_jobs(self, jobs: Jobs) -> Iterator[Trial]:
        """Yield each trial as soon as its stages have succeeded."""
        jobs = [(trial, stages) for trial, stages in jobs if trial.run_id not in self.failures]
        if self.compute_remotely:
            all_stages = sort_topologically([stage for _, stages in jobs for stage in stages])
            self.compute_remotely([stage for stage in all_stages if not stage.is_cached()])
        while jobs:
            blocked_jobs: Jobs = []
            for trial, stages in jobs:
                is_complete = False
                with self._capture_failure(trial):
                    is_complete = self._compute_stages(stages)
                    if not is_complete:
                        blocked_jobs.append((trial, stages))
                if is_complete:
                    yield trial
            if jobs := blocked_jobs:
                time.sleep(POLL_SECONDS)

    def _compute_stages(self, stages: Sequence[Stage]) -> bool:
        """Compute `stages`, skipping those that another process holds or blocks. Return whether none was skipped."""
        blocked_ids: set[str] = set()
        for stage in sort_topologically(stages):
            is_waiting = any(other.id in blocked_ids for other in (*stage.inputs, *stage.prerequisites))
            if is_waiting or stage.is_locked():
                blocked_ids.add(stage.id)
            else:
                stage.get_entry()
                self._save_outputs(stage)
        return not blocked_ids

    def _write_record(self, trial: Trial) -> None:
        record = build_record(trial)
        _check_memory_cap(trial, record)
        if self.draws_figures:
            from weedbench.experiment.figures import draw_trial_figures

            with trial.context.hardware.lock_device(exclusive=False):
                draw_trial_figures(trial, record, self.store.get_figure_directory(trial.run_id))
        for config in trial.list_configs():
            for name, value in config.fingerprint["options"].items():
                if isinstance(value, dict) and Path(config.options[name]).is_file():
                    trial.context.weight_store.add_file(Path(config.options[name]), value["sha256"])
        for context in (trial.context, trial.training_context):
            record_dataset_options(
                context.cache_directory, context.dataset.name, record.spec.data, context.dataset_config
            )
        if record.spec.transfer:
            training_context = trial.training_context
            self.store.add_split(
                record.spec.transfer, training_context.split_ids, describe_draw(training_context.dataset)
            )
        split = None if record.folds else trial.context.split_ids  # a stored split would pin the images of other runs
        self.store.add_record(record, split, describe_draw(trial.context.dataset))
        if self.updates_tables:
            update_leaderboard(self.store, record.spec.dataset)
        if record.artifacts:
            logger.warning("%s: restoration artifacts in %s", trial.title, truncate_list(record.artifacts, 4))
        if record.cost and record.cost.latency_problem:
            logger.warning("%s: no latency, since %s. Run again to time it.", trial.title, record.cost.latency_problem)

    def _save_predictions(self, trial: Trial) -> None:
        if directory := trial.context.predictions_directory:
            record = self._read_record(trial)
            verify_weights(trial, record, trial.output_stages, "its predictions cannot be saved")
            save_predictions(trial, directory / record.run)
            self.store.get_failure_path(trial.run_id).unlink(missing_ok=True)

    def _write_timing(self, trial: Trial) -> None:
        assert trial.profile_stage is not None
        cost = trial.profile_stage.get_cost()
        if cost.latency_problem:
            logger.warning("%s: not timed again, since %s", trial.title, cost.latency_problem)
        if not cost.latency_problem or self._read_record(trial).cost is None:
            self.store.add_timing(trial.run_id, cost)

    def _update_dataset_metadata(self, trial: Trial, record: Record) -> Record:
        """Store a changed `gsd_mm` or `class_roles`. They are in no id, but `predict` reads them from the record."""
        dataset = trial.training_context.dataset
        if (record.gsd_mm, record.class_roles) == (dataset.gsd_mm, dataset.class_roles):
            return record
        self.store.add_dataset_metadata(record.run, dataset.gsd_mm, dict(dataset.class_roles))
        logger.info("%s: updated gsd_mm and the class roles to those of %s", record.run, dataset.name)
        return self._read_record(trial)

    def _save_outputs(self, stage: Stage) -> None:
        if stage.id not in self.saved_stage_ids:
            stage.save_outputs()
            self.saved_stage_ids.add(stage.id)

    def _read_record(self, trial: Trial) -> Record:
        return self.store.read_record(self.store.find_record_path(trial.spec.dataset, trial.run_id))

    def _read_records(self, trials: Sequence[Trial]) -> list[Record]:
        """Read the record of each trial, and save the weights of earlier records that only the cache holds."""
        records = {}
        for trial in trials:
            with self._capture_failure(trial):
                record = self._update_dataset_metadata(trial, self._read_record(trial))
                _check_memory_cap(trial, record)
                for stage in trial.network_stages:
                    for cached in (s for s in (stage, stage.onnx_stage) if s and s.is_cached()):
                        self._save_outputs(cached)
                records[record.run] = record
        return apply_metric_results(list(records.values()))

    @contextmanager
    def _capture_failure(self, trial: Trial, log_level: int = logging.WARNING) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # a plugin may raise anything
            self.failures[trial.run_id] = trial, format_error_location(error)
            logger.log(log_level, "failed: %s", trial.title)


def _check_memory_cap(trial: Trial, record: Record) -> None:
    if cost := build_row(record).cost:
        trial.context.hardware.check_memory_cap(cost.memory_mib)
