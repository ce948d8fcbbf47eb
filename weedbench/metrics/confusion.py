"""Scores derived from confusion matrices of pixels or images. NaN marks an undefined score."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from weedbench.data.sample import IGNORE
from weedbench.utils.run_lengths import encode_runs


def compute_confusion_matrix(
    truth: NDArray[np.integer], predicted: NDArray[np.integer], class_count: int
) -> NDArray[np.int64]:
    """Count pixels by true class (rows) and predicted class (columns), excluding those labelled `IGNORE`."""
    pairs, lengths = encode_runs(truth.astype(np.uint16) * 256 + predicted.astype(np.uint8, copy=False))
    counts = np.bincount(pairs, lengths, minlength=256 * 256).reshape(256, 256)[:IGNORE]
    if counts[class_count:].any() or counts[:, class_count:].any():
        raise ValueError(f"a labelled pixel has a class index of {class_count} or more")
    return counts[:class_count, :class_count].astype(np.int64)


def compute_class_scores(confusion: ArrayLike) -> dict[str, NDArray[np.float64]]:
    """Compute per-class scores of one matrix or a stack. They are NaN for a class with no true or predicted count."""
    return compute_scores_from_totals(compute_class_totals(confusion))


def compute_class_totals(confusion: ArrayLike) -> NDArray[np.float64]:
    """Stack the true positive, true and predicted counts of each class along a new first axis."""
    counts = np.asarray(confusion, np.float64)
    return np.stack([counts.diagonal(0, -2, -1), counts.sum(-1), counts.sum(-2)])


def compute_scores_from_totals(totals: NDArray[np.float64]) -> dict[str, NDArray[np.float64]]:
    """Compute per-class scores from the result of `compute_class_totals`, or from a weighted sum of results."""
    true_positives, actual, predicted = totals
    present = np.where(actual + predicted > 0, 1.0, np.nan)
    return {
        "iou": present * true_positives / np.maximum(actual + predicted - true_positives, 1),
        "precision": present * true_positives / np.maximum(predicted, 1),
        "recall": present * true_positives / np.maximum(actual, 1),
        "dice": present * 2 * true_positives / np.maximum(actual + predicted, 1),
    }


def average_defined(values: NDArray[np.float64], axis: int | None = None) -> NDArray[np.float64]:
    """Average the values that are not NaN. The result is NaN if there are none."""
    defined_count = (~np.isnan(values)).sum(axis)
    return np.nansum(values, axis) / np.where(defined_count, defined_count, np.nan)


def average_weighted(values: NDArray[np.float64], weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """Average the per-image `values` that are not NaN, for one vector of `weights` or for each of a stack."""
    total_weight = weights @ ~np.isnan(values)
    return weights @ np.nan_to_num(values) / np.where(total_weight, total_weight, np.nan)


def compute_class_means(precision: NDArray[np.float64], recall: NDArray[np.float64]) -> dict[str, Any]:
    """Compute the macro precision and recall, and F1 as their harmonic mean, as the WRA-Net paper does.

    Classes are the last axis. Each result is a float, or a list of them for a stack.
    """
    mean_precision = average_defined(precision, -1)
    mean_recall = average_defined(recall, -1)
    denominator = mean_precision + mean_recall
    f1 = 2 * mean_precision * mean_recall / np.where(denominator, denominator, 1)
    return {"mean_precision": mean_precision.tolist(), "mean_recall": mean_recall.tolist(), "f1": f1.tolist()}


def flatten_class_scores(scores: dict[str, NDArray[np.float64]], classes: Sequence[str]) -> dict[str, Any]:
    """Convert per-class arrays, or stacks of them, to columns named `SCORE_CLASS`."""
    return {
        f"{score}_{name}": value
        for score in scores
        for name, value in zip(classes, scores[score].T.tolist(), strict=True)
    }
