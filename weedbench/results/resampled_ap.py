"""COCO's mean average precision for all bootstrap draws at once. Boxes are matched once, then weighted per draw."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from weedbench.metrics.base import Statistics
from weedbench.metrics.confusion import average_defined
from weedbench.utils.extras import restore_environment_variable

IOU_THRESHOLDS = {"map": np.linspace(0.5, 0.95, 10), "map50": np.array([0.5])}  # by score
RECALL_LEVELS = np.linspace(0, 1, 101)
FALSE_POSITIVE, TRUE_POSITIVE, IGNORED = range(3)


def compute_resampled_ap(
    images: Sequence[Statistics], class_count: int, score: str, weights: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Compute `score`, a key of IOU_THRESHOLDS, for each row of `weights` (draws x images)."""
    outcomes = np.concatenate([_match_boxes(image, IOU_THRESHOLDS[score]) for image in images], axis=1)
    image_indices = np.repeat(np.arange(len(images)), [len(image["labels"]) for image in images])
    labels = np.array([label for image in images for label in image["labels"]], int)
    order = np.argsort([-confidence for image in images for confidence in image["scores"]], kind="stable")
    true_counts = weights @ [
        np.bincount(np.array(image["true_labels"], int), minlength=class_count) for image in images
    ]
    class_aps = []
    for label in range(class_count):
        indices = order[labels[order] == label]
        class_aps.append(_compute_ap(outcomes[:, indices], weights[:, image_indices[indices]], true_counts[:, label]))
    return average_defined(np.array(class_aps), 0)


def _match_boxes(image: Statistics, thresholds: NDArray[np.float64]) -> NDArray[np.int8]:
    """Match detections to true boxes by descending confidence, and return the outcomes as thresholds x detections."""
    outcomes = np.full((len(thresholds), len(image["boxes"])), FALSE_POSITIVE, np.int8)
    crowd_overlaps = _compute_overlaps(image, "crowd")
    outcomes[crowd_overlaps.max(1, initial=0) >= thresholds[:, None]] = IGNORED
    ious = _compute_overlaps(image, "true")[:, ::-1]  # reversed, since COCO resolves a tie to the last true box
    is_unmatched = np.ones((len(thresholds), ious.shape[1]), bool)
    order = np.argsort(-np.array(image["scores"]), kind="stable")
    for index in order[ious.max(1, initial=0)[order] >= thresholds[0]]:
        available_ious = ious[index] * is_unmatched
        is_match = available_ious.max(1) >= thresholds
        outcomes[is_match, index] = TRUE_POSITIVE
        is_unmatched[is_match, available_ious.argmax(1)[is_match]] = False
    return outcomes


def _compute_overlaps(image: Statistics, kind: str) -> NDArray[np.float64]:
    """Return the overlap of each detection with each "true" or "crowd" box; 0 between different classes."""
    with restore_environment_variable("LD_LIBRARY_PATH"):  # importing OpenCV sets it
        from faster_coco_eval.core.mask import iou

    regions = image.get(f"{kind}_boxes", [])
    if not regions or not image["boxes"]:
        return np.zeros((len(image["boxes"]), len(regions)))
    detected, expected = (np.array(boxes, float) for boxes in (image["boxes"], regions))
    for boxes in (detected, expected):
        boxes[:, 2:] -= boxes[:, :2]
    overlaps = np.array(iou(detected, expected, [int(kind == "crowd")] * len(regions)))
    return overlaps * np.equal.outer(image["labels"], image[f"{kind}_labels"])


def _compute_ap(
    outcomes: NDArray[np.int8], weights: NDArray[np.float64], true_counts: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Compute one class's AP per draw, from detections in descending confidence. It is NaN without true boxes."""
    all_counts = weights.cumsum(1)
    totals = np.zeros(len(weights))
    for threshold_outcomes in outcomes:
        is_true_positive = threshold_outcomes == TRUE_POSITIVE
        is_ignored = threshold_outcomes == IGNORED
        counts = all_counts - (weights * is_ignored).cumsum(1) if is_ignored.any() else all_counts
        true_positives = weights[:, is_true_positive].cumsum(1)
        precision = np.pad(true_positives / np.maximum(counts[:, is_true_positive], 1), ((0, 0), (0, 1)))
        envelope = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
        recall = true_positives / np.maximum(true_counts, 1)[:, None]
        indices = np.array([draw_recall.searchsorted(RECALL_LEVELS) for draw_recall in recall])
        totals += np.take_along_axis(envelope, indices, 1).mean(1)
    return np.where(true_counts > 0, totals / len(outcomes), np.nan)
