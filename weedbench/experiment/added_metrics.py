"""The metric plugins of a trial. Their results are stored beside its record, so adding one changes no id."""

from collections.abc import Sequence

from weedbench.errors import WeedbenchError
from weedbench.experiment.stages.base import Stage, sort_topologically
from weedbench.experiment.stages.metric_plugins import MetricPluginStage, build_metric_result
from weedbench.experiment.trial import Trial
from weedbench.metrics.plugin import MetricPlugin
from weedbench.results.schema import Record


def merge_metrics(trial: Trial, duplicate: Trial | None) -> Trial:
    """Add the metrics of `duplicate`, which is the same run in another table of a suite."""
    if duplicate is None or duplicate.metrics == trial.metrics:
        return trial
    return trial.copy(
        metrics=(*trial.metrics, *(config for config in duplicate.metrics if config not in trial.metrics))
    )


def validate_metrics(trials: Sequence[Trial]) -> None:
    """Raise if a metric is invalid, or applies to none of `trials`."""
    applied_labels = {stages[0].metric.config.label for trial in trials for stages in trial.metric_plugin_stages}
    for trial in trials:
        for config in trial.metrics:
            if config.label not in applied_labels:
                metric = MetricPlugin.from_dataset(config, trial.test_views[0].context.dataset, "cpu")
                raise metric.create_task_error([trial.task_spec for trial in trials])


def list_pending_stages(trial: Trial) -> list[Stage]:
    """List the stages behind a missing record, behind each metric that it lacks, and behind the outputs to save."""
    is_recorded = trial.context.store.has_record(trial.spec.dataset, trial.run_id)
    metrics = trial.metric_plugin_stages
    if is_recorded and metrics:
        metrics = _select_missing_metrics(trial, _read_record(trial))
    return [
        *([] if is_recorded else trial.final_stages),
        *(stage for stages in metrics for stage in stages),
        *(trial.output_stages if trial.context.predictions_directory else []),
    ]


def write_metric_results(trial: Trial) -> None:
    """Store the result of each metric that the trial's record lacks."""
    if not trial.metric_plugin_stages:
        return
    record = _read_record(trial)
    for stages in _select_missing_metrics(trial, record):
        verify_weights(trial, record, stages, "no metric can be added")
        trial.context.store.add_metric_result(record.run, build_metric_result(record, stages))


def _read_record(trial: Trial) -> Record:
    store = trial.context.store
    return store.read_record(store.find_record_path(trial.spec.dataset, trial.run_id))


def _select_missing_metrics(trial: Trial, record: Record) -> list[list[MetricPluginStage]]:
    return [stages for stages in trial.metric_plugin_stages if not _is_recorded(stages[0].metric, record)]


def _is_recorded(metric: MetricPlugin, record: Record) -> bool:
    if any(result.key == metric.key for result in record.metrics):
        return True
    # A record that supersedes another holds the statistics of a built-in metric itself.
    is_built_in = metric.config.source is None and metric.cache_key is None
    return is_built_in and bool(record.supersedes) and all(column in record.images[0] for column in metric.directions)


def verify_weights(trial: Trial, record: Record, stages: Sequence[Stage], consequence: str) -> None:
    """Raise if `stages` ran other weights than the record's, which happens if those were lost and trained again."""
    dependency_ids = {stage.id for stage in sort_topologically(stages, skip_satisfied=False)}
    fold_networks = [fold.networks for fold in record.folds] or [record.networks]
    recorded_checksums = {network.sha256 for networks in fold_networks for network in networks.values()}
    for stage in trial.network_stages:
        if stage.id in dependency_ids and stage.get_record().sha256 not in recorded_checksums:
            path = trial.context.store.get_record_path(record.spec.dataset, record.run)
            raise WeedbenchError(
                f"{path}: {consequence}, since the weights of {stage.config} differ from the recorded ones; "
                "restore its `weights` directory, or pass another --out"
            )
