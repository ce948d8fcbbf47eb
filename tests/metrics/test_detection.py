import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from weedbench import Sample
from weedbench.metrics.detection import CONFIDENCE_THRESHOLD, DetectionMetric, compute_detection_scores

BOX_GRID = [[20 * x, 20 * y, 20 * x + 10, 20 * y + 10] for x in range(25) for y in range(20)]


def create_random_statistics(rng, count):
    corners = rng.uniform(0, 900, (count, 2))
    true_boxes = np.hstack([corners, corners + rng.uniform(20, 90, (count, 2))])
    true_labels = rng.integers(2, size=count)
    boxes = np.vstack([true_boxes + rng.normal(0, 3, true_boxes.shape), true_boxes[::2] + 12, [[0, 0, 9, 9]]])
    noisy_labels = np.where(rng.random(count) < 0.9, true_labels, 1 - true_labels)
    labels = np.concatenate([noisy_labels, true_labels[::2], [0]])
    columns = {"true_boxes": true_boxes, "true_labels": true_labels, "boxes": boxes, "labels": labels}
    return {name: values.tolist() for name, values in {**columns, "scores": rng.random(len(boxes))}.items()}


def create_single_class_statistics(true_boxes, boxes, scores):
    return {
        "true_boxes": true_boxes,
        "true_labels": [0] * len(true_boxes),
        "boxes": boxes,
        "labels": [0] * len(boxes),
        "scores": scores,
    }


def run_pycocotools(images):
    def list_annotations(prefix):
        return [
            {"image_id": index, "category_id": label, "bbox": [x, y, right - x, bottom - y], "score": score}
            for index, image in enumerate(images)
            for (x, y, right, bottom), label, score in zip(
                image.get(f"{prefix}boxes", []), image.get(f"{prefix}labels", []), image["scores"], strict=False
            )
        ]

    annotations = [
        {**annotation, "iscrowd": is_crowd}
        for is_crowd, prefix in enumerate(["true_", "crowd_"])
        for annotation in list_annotations(prefix)
    ]
    ground_truth = COCO()
    ground_truth.dataset = {
        "info": {},
        "images": [{"id": index} for index in range(len(images))],
        "categories": [{"id": index} for index in range(3)],
        "annotations": [{**annotation, "id": index, "area": 1} for index, annotation in enumerate(annotations, 1)],
    }
    ground_truth.createIndex()
    evaluation = COCOeval(ground_truth, ground_truth.loadRes(list_annotations("")), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation


@pytest.mark.slow
@settings(max_examples=10)
@given(st.integers(0, 2**32), st.lists(st.integers(0, 20), max_size=3))
def test_average_precision_equals_pycocotools(seed, box_counts):
    rng = np.random.default_rng(seed)
    images = [create_random_statistics(rng, count) for count in (0, 40, *box_counts)]
    expected = run_pycocotools(images)
    scores = compute_detection_scores(images, list("abc"))
    assert [scores["map"], scores["map50"]] == pytest.approx(expected.stats[:2], abs=1e-6)
    assert scores["ap_b"] == pytest.approx(expected.eval["precision"][:, :, 1, 0, 2].mean(), abs=1e-6)


def test_class_without_true_boxes_has_no_average_precision():
    scores = compute_detection_scores([create_single_class_statistics(BOX_GRID[:1], BOX_GRID[:1], [0.9])], ["a", "b"])
    assert "ap_a" in scores
    assert "ap_b" not in scores


def test_detection_count_per_image_is_unlimited():
    image = create_single_class_statistics(BOX_GRID, BOX_GRID, [0.9] * 500)
    assert compute_detection_scores([image], ["a"])["map"] == pytest.approx(1)


def test_scores_are_zero_without_detections():
    scores = compute_detection_scores([create_single_class_statistics(BOX_GRID, [], [])], ["a"])
    assert (scores["map"], scores["map50"], scores["f1"]) == (0, 0, 0)


def test_precision_counts_only_confident_false_positives():
    correct = create_single_class_statistics(BOX_GRID[:4], BOX_GRID[:4], [0.9] * 4)
    background = create_single_class_statistics([], BOX_GRID[:2], [0.95, 0.1])
    scores = compute_detection_scores([correct, background], ["a"])
    assert (scores["precision_a"], scores["recall_a"]) == pytest.approx((4 / 5, 1))


@pytest.mark.slow
@settings(max_examples=10)
@given(st.integers(0, 2**32))
def test_scores_with_crowd_regions_equal_pycocotools(seed):
    rng = np.random.default_rng(seed)
    images = [create_random_statistics(rng, count) for count in (0, 5, 40, 40)]
    for image, count in zip(images, (1, 2, 6), strict=False):
        corners = rng.uniform(-100, 500, (count, 2))
        image["crowd_boxes"] = np.hstack([corners, corners + rng.uniform(100, 600, (count, 2))]).tolist()
        image["crowd_labels"] = rng.integers(3, size=count).tolist()
    expected = run_pycocotools(images)
    scores = compute_detection_scores(images, list("abc"))
    assert [scores["map"], scores["map50"]] == pytest.approx(expected.stats[:2], abs=1e-6)
    for class_index, name in enumerate("ab"):
        is_true_positive = [
            match > 0
            for entry in expected.evalImgs
            if entry and entry["category_id"] == class_index and entry["aRng"] == expected.params.areaRng[0]
            for match, is_ignored, score in zip(
                entry["dtMatches"][0], entry["dtIgnore"][0], entry["dtScores"], strict=True
            )
            if score >= CONFIDENCE_THRESHOLD and not is_ignored
        ]
        assert scores[f"precision_{name}"] == pytest.approx(np.mean(is_true_positive))


def test_detection_inside_crowd_region_is_ignored():
    target = Sample("a", None, boxes=[[0, 0, 9, 9]], labels=[0], crowd_boxes=[[20, 20, 90, 90]], crowd_labels=[0])
    prediction = {"boxes": [[30, 30, 40, 40], [0, 0, 9, 9]], "labels": [0, 0], "scores": [0.9, 0.8]}
    metric = DetectionMetric()
    scores = metric.aggregate([metric.compute_statistics(target, prediction, 1)], ["a"])
    assert [scores["map"], scores["precision_a"], scores["recall_a"]] == pytest.approx([1, 1, 1])


def test_statistics_have_no_crowd_keys_without_crowd_regions():
    target = Sample("a", None, boxes=[], labels=[], crowd_boxes=[], crowd_labels=[])
    statistics = DetectionMetric().compute_statistics(target, {"boxes": [], "labels": [], "scores": []}, 1)
    assert statistics == create_single_class_statistics([], [], [])
