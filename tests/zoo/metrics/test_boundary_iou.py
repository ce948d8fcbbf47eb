import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from weedbench import IGNORE, Sample
from weedbench_zoo.metrics.boundary_iou import BoundaryIou


def test_shifted_square_matches_hand_calculation(score_masks):
    # The diagonal gives a width of 1. Each crop ring has 12 pixels, and 6 are common: 3 in each horizontal edge.
    # Each soil boundary is the image border (36) and a ring of 20, of which 10 are common.
    truth = np.pad(np.ones((4, 4)), ((3, 3), (2, 4)))
    prediction = np.roll(truth, 1, axis=1)
    expected = (6 / 18 + (36 + 10) / (36 + 30)) / 2
    assert score_masks("boundary-iou", (truth, prediction))["boundary_iou"] == pytest.approx(expected)


def test_images_are_pooled_per_class(score_masks):
    # Every pixel of a single row is at the border. Crop has 3 of 4 pixels, weed 0 of 1, and soil is absent.
    scores = score_masks("boundary-iou", ([[1, 1, 1]], [[1, 1, 1]]), ([[1]], [[2]]))
    assert scores["boundary_iou"] == pytest.approx((3 / 4 + 0) / 2)


def test_ignored_pixels_create_no_boundary():
    truth = np.pad(np.uint8([[IGNORE]]), 3)
    statistics = BoundaryIou(["soil"]).compute_statistics(Sample("a", None, mask=truth), np.zeros_like(truth))
    assert statistics == {"boundary_iou": [(24, 24)]}  # only the image border


def test_fully_ignored_image_is_undefined(score_masks):
    assert score_masks("boundary-iou", ([[IGNORE]], [[0]])) == {"boundary_iou": None}


@given(st.integers(0, 100), st.integers(1, 4))
def test_boundary_equals_mask_minus_its_erosion(seed, width):
    truth, prediction = (
        np.random.default_rng(seed).integers(3, size=(2, 5, 4), dtype=np.uint8).repeat(6, 1).repeat(10, 2)
    )
    expected = []
    for index in range(3):
        first, second = (
            mask & ~ndimage.binary_erosion(mask, np.ones((3, 3)), width)
            for mask in (truth == index, prediction == index)
        )
        expected.append(((first & second).sum(), (first | second).sum()))
    metric = BoundaryIou(["soil", "crop", "weed"], dilation_ratio=width / 50)  # the diagonal of 30 x 40 pixels
    assert metric.compute_statistics(Sample("a", None, mask=truth), prediction) == {"boundary_iou": expected}
