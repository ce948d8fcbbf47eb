"""Detection scores by the COCO protocol, with no limit on the detections per image."""

from collections.abc import Sequence
from typing import Any, NotRequired, TypedDict

import numpy as np

from weedbench.data.sample import Sample
from weedbench.metrics.base import Metric, Scores, Statistics
from weedbench.metrics.confusion import average_defined, compute_class_means, flatten_class_scores
from weedbench.utils.extras import restore_environment_variable

CONFIDENCE_THRESHOLD = 0.25  # precision, recall and F1 count detections from this score up, at MATCH_IOU
MATCH_IOU = 0.5  # the first of COCO's thresholds

Boxes = dict[str, Any]
"""One image's `true_boxes` and `true_labels`, and its detected `boxes`, `labels` and `scores`. Boxes are xyxy.

An image with regions that the scores ignore also has `crowd_boxes` and `crowd_labels`.
"""


class DetectionStatistics(TypedDict):
    true_boxes: list[list[float]]
    true_labels: list[int]
    boxes: list[list[float]]
    labels: list[int]
    scores: list[float]
    crowd_boxes: NotRequired[list[list[float]]]
    crowd_labels: NotRequired[list[int]]


class DetectionMetric(Metric):
    statistics_type = DetectionStatistics
    bootstrap_draws = 200

    def compute_statistics(self, target: Sample, prediction: dict[str, list[Any]], class_count: int) -> Statistics:
        """Combine the true boxes with `prediction`, which holds the lists `boxes`, `scores` and `labels`."""
        true_boxes = np.asarray(target.boxes).tolist()
        statistics = {"true_boxes": true_boxes, "true_labels": np.asarray(target.labels).tolist(), **prediction}
        if target.crowd_boxes is not None and len(target.crowd_boxes):
            statistics["crowd_boxes"] = target.crowd_boxes.tolist()
            statistics["crowd_labels"] = np.asarray(target.crowd_labels).tolist()
        return statistics

    def aggregate(self, statistics: Sequence[Statistics], classes: Sequence[str]) -> Scores:
        return compute_detection_scores(statistics, classes)


def compute_detection_scores(images: Sequence[Boxes], classes: Sequence[str]) -> dict[str, float]:
    """Compute AP, precision and recall. A class without true boxes has no AP; one without detections scores 0."""
    class_count = len(classes)
    precision_curves, _ = _run_coco_evaluation(images, class_count, min_score=0.0)
    ap = precision_curves.mean((0, 1))
    ap50 = precision_curves[0].mean(0)
    _, recall_by_iou = _run_coco_evaluation(images, class_count, CONFIDENCE_THRESHOLD)
    recall = recall_by_iou[0]
    true_labels = [label for image in images for label in image["true_labels"]]
    confident_labels = [label for image in images for label in _list_counted_labels(image)]
    true_positives = recall * np.bincount(np.array(true_labels, int), minlength=class_count)
    detection_counts = np.bincount(np.array(confident_labels, int), minlength=class_count)
    precision = true_positives / np.maximum(detection_counts, 1)
    per_class = flatten_class_scores({"ap": ap, "ap50": ap50, "precision": precision, "recall": recall}, classes)
    return {
        "map": float(average_defined(ap)),
        "map50": float(average_defined(ap50)),
        **compute_class_means(precision, recall),
        **{name: value for name, value in per_class.items() if not np.isnan(value)},
    }


def _list_counted_labels(image: Boxes) -> list[int]:
    """List the labels of the confident detections, except those that match no true box and lie in a crowd region.

    The evaluation library applies this rule to AP, but does not return which detections it ignored.
    """
    scores = np.array(image["scores"], float)
    order = np.argsort(-scores, kind="stable")
    order = order[scores[order] >= CONFIDENCE_THRESHOLD]
    labels = np.array(image["labels"], int)[order]
    if not image.get("crowd_boxes"):
        return labels.tolist()
    boxes = np.reshape(image["boxes"], (-1, 4))[order]
    ious = _compute_overlaps(boxes, image["true_boxes"], is_crowd=False)
    ious[labels[:, None] != np.array(image["true_labels"], int)] = 0
    crowd_overlaps = _compute_overlaps(boxes, image["crowd_boxes"], is_crowd=True)
    crowd_overlaps[labels[:, None] != np.array(image["crowd_labels"], int)] = 0
    is_counted = crowd_overlaps.max(1) < MATCH_IOU
    for index in np.flatnonzero((ious >= MATCH_IOU).any(1)):
        if (best_iou := ious[index].max()) >= MATCH_IOU:
            is_counted[index] = True
            ious[:, np.flatnonzero(ious[index] == best_iou)[-1]] = 0  # COCO resolves a tie to the last true box
    return labels[is_counted].tolist()


def _compute_overlaps(boxes: np.ndarray, regions: list[list[float]], *, is_crowd: bool) -> np.ndarray:
    """Return the IoU of each box with each region; for crowd regions, the intersection over the box's area."""
    first = boxes.reshape(-1, 1, 2, 2)
    second = np.reshape(regions, (1, -1, 2, 2))
    extents = np.minimum(first[:, :, 1], second[:, :, 1]) - np.maximum(first[:, :, 0], second[:, :, 0])
    intersections = extents.clip(0).prod(-1)
    areas = (first[:, :, 1] - first[:, :, 0]).prod(-1)
    if not is_crowd:
        areas = areas + (second[:, :, 1] - second[:, :, 0]).prod(-1) - intersections
    return intersections / np.where(intersections > 0, areas, 1)


def _run_coco_evaluation(images: Sequence[Boxes], class_count: int, min_score: float) -> tuple[np.ndarray, np.ndarray]:
    """Return precision (IoU thresholds x recall levels x classes) and recall (IoU thresholds x classes)."""
    with restore_environment_variable("LD_LIBRARY_PATH"):  # importing OpenCV sets it
        from faster_coco_eval import COCO, COCOeval_faster

    def create_coco_dataset(rows: list[tuple[int, Any, int, float, bool]]) -> Any:
        annotations = [
            {
                "id": annotation_id,
                "image_id": image_id,
                "category_id": label + 1,
                "score": score,
                "iscrowd": int(is_crowd),
                "bbox": [left, top, right - left, bottom - top],
                "area": (right - left) * (bottom - top),
            }
            for annotation_id, (image_id, (left, top, right, bottom), label, score, is_crowd) in enumerate(rows, 1)
        ]
        image_entries = [{"id": index + 1} for index in range(len(images))]
        categories = [{"id": index + 1} for index in range(class_count)]
        return COCO({"annotations": annotations, "images": image_entries, "categories": categories})

    ground_truth = []
    detections = []
    for image_id, image in enumerate(images, 1):
        for box, label in zip(image["true_boxes"], image["true_labels"], strict=True):
            ground_truth.append((image_id, box, label, 1.0, False))
        for box, label in zip(image.get("crowd_boxes", []), image.get("crowd_labels", []), strict=True):
            ground_truth.append((image_id, box, label, 1.0, True))
        for box, label, score in zip(image["boxes"], image["labels"], image["scores"], strict=True):
            if score >= min_score:
                detections.append((image_id, box, label, score, False))
    evaluation = COCOeval_faster(
        create_coco_dataset(ground_truth), create_coco_dataset(detections), "bbox", print_function=lambda *_: None
    )
    evaluation.params.maxDets = [max(1, *(len(image["boxes"]) for image in images))]
    evaluation.params.areaRng = [[0, 1e18]]
    evaluation.params.areaRngLbl = ["all"]
    evaluation.evaluate()
    evaluation.accumulate()
    precision, recall = (np.asarray(evaluation.eval[name])[..., 0, 0] for name in ("precision", "recall"))
    return np.where(precision < 0, np.nan, precision), np.where(recall < 0, np.nan, recall)
