"""Segmentation scores, from one confusion matrix per image."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from weedbench.data.sample import Pixels, Sample
from weedbench.metrics.base import Metric, Resamples, Scores, Statistics
from weedbench.metrics.confusion import (
    average_defined,
    average_weighted,
    compute_class_means,
    compute_class_totals,
    compute_confusion_matrix,
    compute_scores_from_totals,
    flatten_class_scores,
)


class SegmentationStatistics(TypedDict):
    confusion: list[list[int]]


class SegmentationMetric(Metric):
    statistics_type = SegmentationStatistics

    def compute_statistics(self, target: Sample, prediction: Pixels, class_count: int) -> Statistics:
        return {"confusion": compute_confusion_matrix(np.asarray(target.mask), prediction, class_count).tolist()}

    def aggregate(self, statistics: Sequence[Statistics], classes: Sequence[str]) -> Scores:
        confusions = np.array([image["confusion"] for image in statistics])
        return {**compute_segmentation_scores(confusions, classes), "confusion": str(confusions.sum(0).tolist())}

    def compute_resampled_score(
        self, statistics: Sequence[Statistics], classes: Sequence[str], score: str, resamples: Resamples
    ) -> NDArray[np.float64]:
        confusions = [image["confusion"] for image in statistics]
        return np.array(compute_segmentation_scores(confusions, classes, resamples.weights)[score])


def compute_segmentation_scores(
    confusions: ArrayLike, classes: Sequence[str], weights: NDArray[np.float64] | None = None
) -> Scores:
    """Compute the scores of one confusion matrix per image. All but `miou_per_image` pool the pixels.

    With `weights` of shape draws x images, each score is a list with one value per draw.
    """
    totals = compute_class_totals(confusions)
    if weights is None:
        weights = np.ones(totals.shape[1])
    pooled = compute_scores_from_totals(weights @ totals)
    image_mious = average_defined(compute_scores_from_totals(totals)["iou"], axis=1)
    return {
        "miou": average_defined(pooled["iou"], -1).tolist(),
        "miou_per_image": average_weighted(image_mious, weights).tolist(),
        "dice": average_defined(pooled["dice"], -1).tolist(),
        **compute_class_means(pooled["precision"], pooled["recall"]),
        **flatten_class_scores(pooled, classes),
    }
