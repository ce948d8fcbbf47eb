import numpy as np
import pytest

from tests.support import get_tiny_plugin
from weedbench.hardware import resolve_hardware
from weedbench.models.input_geometry import InputGeometry
from weedbench.plugins.config import resolve_component
from weedbench.tasks.detection import DetectionPredictor

CELL_SIZE = 100


def draw_random_rectangles(rng, row_count=3, column_count=5):
    """Return an image with one rectangle per grid cell, each with its own red level, and their boxes."""
    image = np.zeros((row_count * CELL_SIZE, column_count * CELL_SIZE, 3), np.uint8)
    boxes = []
    for red_level, (row, column) in enumerate(np.ndindex(row_count, column_count), 1):
        left = CELL_SIZE * column + rng.integers(40)
        top = CELL_SIZE * row + rng.integers(40)
        right = min(left + rng.integers(6, 90), CELL_SIZE * (column + 1) - 1)
        bottom = min(top + rng.integers(6, 90), CELL_SIZE * (row + 1) - 1)
        image[top:bottom, left:right] = (red_level, 255, 255)
        boxes.append([left, top, right, bottom])
    return image, boxes


@pytest.mark.parametrize("seed", range(6))
def test_object_across_tile_borders_gives_one_box(seed):
    image, expected_boxes = draw_random_rectangles(np.random.default_rng(seed))
    config = resolve_component("detector", get_tiny_plugin("BlobDetector"))
    detector = DetectionPredictor(
        config, config.build(classes=1), InputGeometry(tile=64), resolve_hardware("cpu", "float32"), 1
    )
    assert sorted(detector(image)["boxes"]) == sorted(expected_boxes)
