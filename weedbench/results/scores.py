"""Aggregation of per-image statistics into the scores of a record."""

import math
from collections.abc import Sequence

from weedbench.metrics.base import Scores, Statistics, load_metric
from weedbench.task_specs import RESTORATION, TaskSpec


def list_scored_tasks(task: TaskSpec) -> list[TaskSpec]:
    """List the tasks whose metrics a record of `task` holds: its own, then restoration for the image quality."""
    return list(dict.fromkeys([task, RESTORATION]))


def compute_scores(task: TaskSpec, images: Sequence[Statistics], classes: Sequence[str]) -> Scores:
    """Compute the task's scores, then the restoration scores. Each image needs the statistics of both metrics."""
    scores: Scores = {}
    for scored_task in list_scored_tasks(task):
        scores |= load_metric(scored_task).aggregate(images, classes)
    return scores


def replace_nonfinite(scores: Scores) -> Scores:
    """Replace NaN and infinite values with None."""
    return {
        name: None if isinstance(value, float) and not math.isfinite(value) else value for name, value in scores.items()
    }
