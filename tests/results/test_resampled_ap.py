import numpy as np
import pytest

from weedbench.metrics.base import Resamples
from weedbench.metrics.detection import DetectionMetric
from weedbench.results.resampled_ap import compute_resampled_ap

CLASSES = ["crop", "weed", "absent"]


def create_image(rng):
    """Return up to three true boxes, each with two displaced detections, and a crowd region on the left."""
    corners = rng.uniform(0, 60, (rng.integers(4), 2))
    true_boxes = np.hstack([corners, corners + 20])
    true_labels = rng.integers(2, size=len(corners)).tolist()
    boxes = np.tile(true_boxes, (2, 1)) + rng.normal(0, 2, (2 * len(corners), 4))
    return {
        "true_boxes": true_boxes.tolist(),
        "true_labels": true_labels,
        "boxes": boxes.tolist(),
        "labels": true_labels + rng.integers(3, size=len(corners)).tolist(),
        "scores": rng.random(len(boxes)).tolist(),
        "crowd_boxes": [[0, 0, 40, 90]],
        "crowd_labels": [1],
    }


@pytest.mark.slow
@pytest.mark.parametrize("score", ["map", "map50"])
def test_weighted_ap_equals_coco_evaluation_of_each_draw(score):
    rng = np.random.default_rng(0)
    images = [create_image(rng) for _ in range(16)]
    resamples = Resamples(np.arange(16) // 2, rng.integers(8, size=(20, 8)))
    expected = DetectionMetric().compute_resampled_score(images, CLASSES, score, resamples)
    assert compute_resampled_ap(images, len(CLASSES), score, resamples.weights) == pytest.approx(expected)
