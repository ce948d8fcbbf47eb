"""The stage that applies a metric plugin, and the result that its stages add to a recorded run."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from weedbench.data.sample import Sample
from weedbench.experiment.stages.metrics import MetricStage
from weedbench.experiment.stages.prediction import PredictStage
from weedbench.experiment.stages.views import View
from weedbench.metrics.base import Statistics
from weedbench.metrics.plugin import MetricPlugin
from weedbench.metrics.result import METRIC_RESULT_FORMAT, MetricColumn, MetricImage, MetricResult
from weedbench.plugins.config import ComponentConfig
from weedbench.results.metric_columns import get_metric_columns
from weedbench.results.rows import build_row
from weedbench.results.schema import Record
from weedbench.task_specs import RESTORATION
from weedbench.tasks import get_network_spec


class MetricPluginStage(MetricStage):
    """Scores `predictions`, or else the images of `view`. It is not part of a run's id."""

    name = "metric"
    revision = 1

    def __init__(self, metric: MetricPlugin, view: View, predictions: PredictStage | None) -> None:
        self.metric = metric
        self.view = view
        self.predictions = predictions
        arguments = {name: value for name, value in metric.arguments.items() if name != "device"}
        parameters = [metric.key, arguments, view.content_hash, predictions and predictions.class_indices]
        title = f"{metric.config.label} of {view.name} images"
        if predictions:
            title += f" with {predictions.model.config.label}"
        super().__init__(view.context, title, parameters, [predictions, view.stage])

    def validate(self) -> None:
        self.metric.prepare()

    def compute_result(self, directory: Path) -> dict[str, Any]:
        self.metric.prepare()  # a cluster worker has not validated the stage
        return super().compute_result(directory)

    def compute_statistics(self, sample: Sample, sharp: Sample) -> Statistics:
        if self.predictions:
            return self.metric.compute_statistics(sample, self.predictions.load_prediction(sample))
        return self.metric.compute_statistics(sharp, sample.image)


def create_metric_plugin_stages(
    config: ComponentConfig, sources: Sequence[tuple[View, PredictStage | None]]
) -> list[MetricPluginStage]:
    """Create a stage for each test view of a row, with its predictions; or none if the metric is for other tasks."""
    view, predictions = sources[0]
    metric = MetricPlugin.from_dataset(config, view.context.dataset, view.context.hardware.device)
    task = metric.select_task(get_network_spec(predictions.model.config.component.kind) if predictions else RESTORATION)
    if task is None:
        return []
    return [MetricPluginStage(metric, view, None if task == RESTORATION else stage) for view, stage in sources]


def build_metric_result(record: Record, stages: Sequence[MetricPluginStage]) -> MetricResult:
    """Aggregate the computed stages of one metric over all test images of `record`."""
    metric = stages[0].metric
    metric.validate_columns({"rank", "n", *build_row(record).to_columns()} - get_metric_columns([record]).keys())
    rows = [(stage.view.name, *item) for stage in stages for item in stage.get_entry().result.items()]
    scores = metric.aggregate([statistics for _, _, statistics in rows])
    field = "statistics" if metric.has_custom_aggregation else "ratios"
    images = [{"id": sample_id, "view": view, field: statistics} for view, sample_id, statistics in rows]
    return MetricResult(
        format=METRIC_RESULT_FORMAT,
        label=metric.config.label,
        component=metric.config.fingerprint,
        key=metric.key,
        columns={
            name: MetricColumn(score=scores[name], higher_is_better=direction)
            for name, direction in metric.directions.items()
        },
        images=msgspec.convert(images, list[MetricImage]),
        created=datetime.now(UTC).isoformat(timespec="microseconds"),
    )
