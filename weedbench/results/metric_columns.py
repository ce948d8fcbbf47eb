"""The columns that metric plugins add to records. Everything here uses stored results, and runs no plugin code."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from weedbench.metrics.ratios import pool_ratios
from weedbench.metrics.result import MetricColumn, MetricResult, format_column_suffix
from weedbench.results.schema import Record

LOWER_IS_BETTER = ("lpips",)  # of the scores that a record itself holds


def select_current_results(results: Iterable[MetricResult]) -> list[MetricResult]:
    """Omit each result that a newer one replaces: one with the same label and a column in common."""
    selected: list[MetricResult] = []
    for result in sorted(results, key=lambda result: result.created):
        selected = [other for other in selected if other.label != result.label or not _share_columns(other, result)]
        selected.append(result)
    return sorted(selected, key=lambda result: result.label)


def apply_metric_results(records: Sequence[Record]) -> list[Record]:
    """Return `records` with the columns of their `metrics` among their scores.

    For a dataset and its classes, a column never mixes metrics that differ in their key: see `_choose_suffix`.
    """
    variants: dict[tuple[str, ...], dict[str, MetricResult]] = {}  # the newest result by scope and key
    results = [(_get_scope(record), result) for record in records for result in record.metrics]
    for scope, result in sorted(results, key=lambda pair: pair[1].created):
        variants.setdefault(scope, {})[result.key] = result
    return [_apply_results(record, variants[_get_scope(record)]) if record.metrics else record for record in records]


def get_metric_columns(records: Iterable[Record]) -> dict[str, MetricColumn]:
    """Return the columns that metrics add to any of `records`, by their name in a table."""
    results = (result for record in records for result in record.metrics)
    return {name + result.suffix: column for result in results for name, column in result.columns.items()}


def is_higher_better(score: str, records: Iterable[Record]) -> bool:
    """Return the direction of a score column of `records`."""
    column = get_metric_columns(records).get(score)
    return column.higher_is_better if column else score not in LOWER_IS_BETTER


def has_custom_aggregation(record: Record, score: str) -> bool:
    """Return whether `score` is a column that cannot be aggregated again without its plugin."""
    return any(result.has_custom_aggregation for result, _ in _find_column(record, score))


def resample_metric_column(record: Record, score: str, weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """Compute the metric column `score` for `weights` of shape draws x `record.images`."""
    result, name = next(_find_column(record, score))
    ratios = {(image.id, image.view): image.ratios.get(name, []) for image in result.images}
    return pool_ratios([ratios.get((image["id"], image["view"]), []) for image in record.images], weights)


def recompute_metric_scores(record: Record) -> Iterator[tuple[str, float | None]]:
    """Yield each metric column with the score that follows from its statistics, or as stored if that is custom."""
    for result in record.metrics:
        for name, column in result.columns.items():
            score = float(pool_ratios([image.ratios.get(name, []) for image in result.images]))
            yield name + result.suffix, column.score if result.has_custom_aggregation else score


def _get_scope(record: Record) -> tuple[str, ...]:
    return record.spec.dataset, *record.classes


def _find_column(record: Record, score: str) -> Iterator[tuple[MetricResult, str]]:
    return ((result, name) for result in record.metrics for name in result.columns if name + result.suffix == score)


def _apply_results(record: Record, variants: dict[str, MetricResult]) -> Record:
    previous_columns = get_metric_columns([record])
    scores = {name: score for name, score in record.scores.items() if name not in previous_columns}
    results = [replace(result, suffix=_choose_suffix(variants[result.key], variants)) for result in record.metrics]
    record = replace(record, metrics=results)
    return replace(
        record, scores=scores | {name: column.score for name, column in get_metric_columns([record]).items()}
    )


def _choose_suffix(result: MetricResult, variants: dict[str, MetricResult]) -> str:
    """Distinguish a metric from the other `variants` that have one of its columns.

    The suffix is the label, unless the metric is the newest of those with default options. If a newer variant has the
    same label, as after an edit of the plugin, the suffix also has the key.
    """
    conflicts = [other for other in variants.values() if other.key != result.key and _share_columns(other, result)]
    newer_labels = [other.label for other in conflicts if (other.created, other.key) > (result.created, result.key)]
    if not conflicts or (":" not in result.label and all(":" in label for label in newer_labels)):
        return ""
    suffix = format_column_suffix(result.label)
    return f"{suffix}@{result.key[:8]}" if result.label in newer_labels else suffix


def _share_columns(first: MetricResult, second: MetricResult) -> bool:
    return not first.columns.keys().isdisjoint(second.columns)
