"""Classification scores, from the true and the predicted class of each image."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from weedbench.data.sample import Sample
from weedbench.metrics.base import Metric, Resamples, Scores, Statistics
from weedbench.metrics.confusion import (
    compute_class_means,
    compute_class_totals,
    compute_scores_from_totals,
    flatten_class_scores,
)


class ClassificationStatistics(TypedDict):
    true_class: int
    predicted_class: int


class ClassificationMetric(Metric):
    statistics_type = ClassificationStatistics

    def compute_statistics(self, target: Sample, prediction: int, class_count: int) -> Statistics:
        return {"true_class": target.label, "predicted_class": prediction}

    def aggregate(self, statistics: Sequence[Statistics], classes: Sequence[str]) -> Scores:
        flat_indices = [image["true_class"] * len(classes) + image["predicted_class"] for image in statistics]
        confusion = np.bincount(flat_indices, minlength=len(classes) ** 2).reshape(len(classes), -1)
        return {**compute_classification_scores(confusion, classes), "confusion": str(confusion.tolist())}

    def compute_resampled_score(
        self, statistics: Sequence[Statistics], classes: Sequence[str], score: str, resamples: Resamples
    ) -> NDArray[np.float64]:
        one_hot = np.eye(len(classes))
        actual = one_hot[[image["true_class"] for image in statistics]]
        predicted = one_hot[[image["predicted_class"] for image in statistics]]
        totals = resamples.weights @ np.stack([actual * predicted, actual, predicted])
        return np.array(_compute_scores(totals, classes)[score])


def compute_classification_scores(confusion: NDArray[np.integer], classes: Sequence[str]) -> dict[str, float]:
    """Compute the accuracy, and the macro and per-class precision, recall and F1."""
    return _compute_scores(compute_class_totals(confusion), classes)


def _compute_scores(totals: NDArray[np.float64], classes: Sequence[str]) -> Scores:
    true_positives, actual, _ = totals
    scores = compute_scores_from_totals(totals)
    class_scores = {"precision": scores["precision"], "recall": scores["recall"], "f1": scores["dice"]}
    return {
        "accuracy": (true_positives.sum(-1) / actual.sum(-1)).tolist(),
        **compute_class_means(scores["precision"], scores["recall"]),
        **flatten_class_scores(class_scores, classes),
    }
