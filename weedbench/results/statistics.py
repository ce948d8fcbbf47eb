"""Bootstrap intervals. Source images are resampled, since the variants and tiles of one are not independent."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from weedbench.errors import WeedbenchError, create_unknown_name_error
from weedbench.metrics.base import Resamples, Statistics, load_metric
from weedbench.metrics.restoration import QUALITY_SCORES
from weedbench.results.identity import (
    get_budget_label,
    get_evaluation_revisions,
    get_training_budget,
    has_supplied_weights,
    list_test_groups,
)
from weedbench.results.metric_columns import get_metric_columns, has_custom_aggregation, resample_metric_column
from weedbench.results.resampled_ap import IOU_THRESHOLDS, compute_resampled_ap
from weedbench.results.schema import Record
from weedbench.results.scores import replace_nonfinite
from weedbench.task_specs import DETECTION, RESTORATION, TaskSpec, get_task_spec

MIN_GROUP_COUNT = 5  # with fewer source images, a bootstrap interval is far too narrow


class Comparison(msgspec.Struct, frozen=True, kw_only=True):
    """The paired difference of one score between two pipelines, `a` minus `b`."""

    score: str
    a: float
    b: float
    difference: float
    low: float | None
    high: float | None
    within_noise: bool
    source_image_count: int = msgspec.field(name="photos")
    seeds_a: int
    seeds_b: int
    note: str | None = None

    def to_columns(self) -> dict[str, Any]:
        return replace_nonfinite(msgspec.to_builtins(self))


def compute_interval(
    task: TaskSpec, images: Sequence[Statistics], classes: Sequence[str], score: str | None = None
) -> tuple[float, float] | None:
    """Compute the 95% interval of a score of the task's metric, by default its main score."""
    return compute_percentile_interval(_resample_score(task, [images], classes, score or task.score)[0])


def compute_pipeline_interval(records: Sequence[Record], score: str | None = None) -> tuple[float, float] | None:
    """Compute the 95% interval of the mean `score` of a pipeline, resampling both source images and seeds."""
    task = get_task_spec(records[0].spec.task)
    values = _resample_score(
        task, [record.images for record in records], records[0].classes, score or task.score, records
    )
    (means,) = _resample_seeds(values, [len(records)])
    return compute_percentile_interval(means)


def compare_records(first: Sequence[Record], second: Sequence[Record], score: str | None = None) -> Comparison:
    """Compute the paired difference of two pipelines, after checking that they are comparable."""
    if differences := _list_incompatibilities(first[0], second[0]):
        raise WeedbenchError(f"these rows cannot be compared. They differ in: {'; '.join(differences)}")
    comparison = compute_paired_difference(first, second, score)
    budgets = [get_budget_label(first[0]), get_budget_label(second[0])]
    if budgets[0] == budgets[1]:
        return comparison
    note = f"The budgets differ ({' against '.join(budgets)}), because user-supplied weights had their own training."
    return msgspec.structs.replace(comparison, note=note)


def compute_paired_difference(
    first: Sequence[Record], second: Sequence[Record], score: str | None = None
) -> Comparison:
    """Compute the mean `score` of `first` minus that of `second`, resampling both source images and seeds."""
    records = [record for side in (first, second) for record in sorted(side, key=lambda record: record.run)]
    classes = first[0].classes
    task = get_task_spec(first[0].spec.task)
    score = score or task.score
    common_scores = [
        name for name in first[0].scores if all(isinstance(record.scores.get(name), float) for record in records)
    ]
    if score not in common_scores:
        if score == task.score:
            raise WeedbenchError(f"{score} is undefined for one of these rows; pass another --score")
        raise create_unknown_name_error("score of both rows", score, common_scores)

    if has_custom_aggregation(first[0], score):
        raise WeedbenchError(
            f"{score} has no interval, since its metric defines its own `aggregate`; pass another --score"
        )

    values = _resample_score(task, [record.images for record in records], classes, score, records)
    first_means, second_means = _resample_seeds(values, [len(first), len(second)])
    low, high = compute_percentile_interval(first_means - second_means) or (None, None)

    stored_values = np.array([record.scores[score] for record in records])
    first_score = float(stored_values[: len(first)].mean())
    second_score = float(stored_values[len(first) :].mean())
    return Comparison(
        score=score,
        a=first_score,
        b=second_score,
        difference=first_score - second_score,
        low=low,
        high=high,
        within_noise=low is None or high is None or low <= 0 <= high,
        source_image_count=len({image["group"] for image in first[0].images}),
        seeds_a=len(first),
        seeds_b=len(second),
    )


def _resample_score(
    task: TaskSpec,
    runs: Sequence[Sequence[Statistics]],
    classes: Sequence[str],
    score: str,
    records: Sequence[Record] = (),
) -> NDArray[np.float64]:
    """Compute `score` as runs x draws. All runs share the draws of source images; too few groups give no draws.

    The column of a metric plugin needs `records`, one for each run.
    """
    group_indices = {name: index for index, name in enumerate(sorted({image["group"] for image in runs[0]}))}
    if len(group_indices) < MIN_GROUP_COUNT:
        return np.empty((len(runs), 0))
    groups_by_id = {image["id"]: group_indices[image["group"]] for image in runs[0]}
    draw_count = load_metric(task).bootstrap_draws
    metric = load_metric(RESTORATION if score in QUALITY_SCORES else task)
    values = []
    for index, images in enumerate(runs):
        resamples = _draw_resamples(
            tuple(groups_by_id[image["id"]] for image in images), len(group_indices), draw_count
        )
        if records and score in get_metric_columns([records[index]]):
            values.append(resample_metric_column(records[index], score, resamples.weights))
        elif task == DETECTION and score in IOU_THRESHOLDS:
            values.append(compute_resampled_ap(images, len(classes), score, resamples.weights))
        else:
            values.append(metric.compute_resampled_score(images, classes, score, resamples))
    return np.array(values)


@lru_cache(maxsize=1)  # the rows of a table have the same test images
def _draw_resamples(image_groups: tuple[int, ...], group_count: int, draw_count: int) -> Resamples:
    drawn_groups = np.random.default_rng(0).integers(group_count, size=(draw_count, group_count))
    return Resamples(np.array(image_groups), drawn_groups)


def _resample_seeds(values: NDArray[np.float64], seed_counts: Sequence[int]) -> list[NDArray[np.float64]]:
    """Return each pipeline's mean over resampled seeds, per draw. `values` holds the pipelines' runs in sequence."""
    bounds = np.repeat(seed_counts, seed_counts)
    seed_indices = np.random.default_rng(1).integers(bounds, size=values.shape[::-1]).T
    offsets = np.cumsum(seed_counts)[:-1]
    return [
        np.take_along_axis(pipeline_values, indices, 0).mean(0)
        for pipeline_values, indices in zip(np.split(values, offsets), np.split(seed_indices, offsets), strict=True)
    ]


def compute_percentile_interval(values: NDArray[np.float64]) -> tuple[float, float] | None:
    """Return the 2.5th and 97.5th percentiles of the finite `values`, or None if there are none."""
    finite_values = values[np.isfinite(values)]
    if not len(finite_values):
        return None
    low, high = np.percentile(finite_values, [2.5, 97.5]).tolist()
    return low, high


def _list_incompatibilities(first: Record, second: Record) -> list[str]:
    """Describe each evaluation condition in which two records differ."""
    first_conditions = _get_conditions(first)
    differences = []
    for name, (second_value, second_label) in _get_conditions(second).items():
        first_value, first_label = first_conditions[name]
        if first_value != second_value and not (name == "budget" and _is_budget_comparable(first, second)):
            other_label = "another version of it" if first_label == second_label else second_label
            differences.append(f"{name} ({first_label} against {other_label})")
    if not differences and (first.classes != second.classes or list_test_groups(first) != list_test_groups(second)):
        differences.append("classes or groups")
    return differences


def _get_conditions(record: Record) -> dict[str, tuple[object, str]]:
    """Return the compared value and the displayed label of each evaluation condition."""
    spec = record.spec
    revisions = get_evaluation_revisions(spec)
    revisions_label = ", ".join(f"{stage}={revision}" for stage, revision in sorted(revisions.items()))
    return {
        "task": (spec.task, spec.task),
        "test images, labels or split": (spec.data.get("test"), spec.dataset),
        "folds": (spec.folds and spec.split, f"{spec.folds} folds" if spec.folds else "one split"),
        "blur": (spec.blur, spec.blur.label),
        "budget": (get_budget_label(record), get_budget_label(record)),
        "stage revisions": (revisions, revisions_label or "revision 1"),
    }


def _is_budget_comparable(first: Record, second: Record) -> bool:
    """Return whether the budget labels differ only because of user-supplied weights."""
    training_budgets = {get_training_budget(first), get_training_budget(second)} - {None}
    return len(training_budgets) < 2 and (has_supplied_weights(first.spec) or has_supplied_weights(second.spec))
