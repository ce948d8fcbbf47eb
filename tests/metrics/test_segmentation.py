import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from weedbench import IGNORE
from weedbench.metrics.confusion import compute_confusion_matrix
from weedbench.metrics.paper_rules import PAPER_RULES
from weedbench.metrics.segmentation import compute_segmentation_scores

CLASSES = list("abcd")
FIRST_IMAGE = [(0, 0), (0, 1), (1, 1), (1, 1), (IGNORE, 2)]  # the true and predicted class of each pixel
SECOND_IMAGE = [(0, 0), (0, 0), (0, 0), (2, 0)]
pixel_lists = st.lists(st.tuples(st.sampled_from([0, 1, 2, 3, IGNORE]), st.integers(0, 3)), min_size=1, max_size=40)


def count_pixels(pixels, class_count=4):
    return compute_confusion_matrix(*np.array(pixels).T, class_count)


def score_images(*images):
    return compute_segmentation_scores([count_pixels(pixels) for pixels in images], CLASSES)


def apply_paper_rule(name):
    return PAPER_RULES[name](np.array([count_pixels(FIRST_IMAGE, 3), count_pixels(SECOND_IMAGE, 3)]))


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ("iou_a", 4 / 6),
        ("iou_b", 2 / 3),
        ("iou_c", 0),
        ("iou_d", math.nan),
        ("miou", 4 / 9),
        ("miou_per_image", ((1 / 2 + 2 / 3) / 2 + (3 / 4 + 0) / 2) / 2),
        ("dice", 1.6 / 3),
        ("mean_recall", 1.8 / 3),
        ("precision_b", 2 / 3),
        ("precision_c", 0),
    ],
)
def test_score_equals_manual_computation(column, expected):
    assert score_images(FIRST_IMAGE, SECOND_IMAGE)[column] == pytest.approx(expected, nan_ok=True)


@given(pixel_lists)
def test_iou_equals_set_definition(pixels):
    scores = score_images(pixels)
    labelled = [pixel for pixel in pixels if pixel[0] != IGNORE]
    for index, name in enumerate(CLASSES):
        union = sum(index in pixel for pixel in labelled)
        expected = labelled.count((index, index)) / union if union else math.nan
        assert scores[f"iou_{name}"] == pytest.approx(expected, nan_ok=True)


@given(pixel_lists, pixel_lists)
def test_pooled_miou_is_independent_of_image_boundaries(first, second):
    assert score_images(first, second)["miou"] == pytest.approx(score_images(first + second)["miou"], nan_ok=True)


@pytest.mark.parametrize("pixel", [(4, 0), (0, 4)])
def test_confusion_matrix_rejects_out_of_range_class(pixel):
    with pytest.raises(ValueError, match="class index of 4"):
        count_pixels([pixel])


def test_wranet_rule_counts_absent_class_as_zero_iou():
    assert apply_paper_rule("wranet")["miou"] == pytest.approx((1 / 2 + 2 / 3 + 3 / 4) / 6)


def test_wranet_rule_leaves_recall_undefined_with_absent_class():
    assert math.isnan(apply_paper_rule("wranet")["mean_recall"])


def test_deblurweedseg_rule_skips_absent_class_only_if_class_sets_match():
    # The class sets match in the first image, which contributes two classes; the second contributes all three.
    assert apply_paper_rule("deblurweedseg")["dice"] == pytest.approx((2 / 3 + 4 / 5 + 6 / 7) / 5)
