import pytest
from hypothesis import given
from hypothesis import strategies as st

from weedbench.metrics.classification import ClassificationMetric


def score_pairs(pairs):
    statistics = [{"true_class": truth, "predicted_class": prediction} for truth, prediction in pairs]
    return ClassificationMetric().aggregate(statistics, ["crop", "weed"])


def test_scores_equal_manual_computation():
    scores = score_pairs([(0, 0)] * 8 + [(1, 0), (1, 1)])
    assert (scores["accuracy"], scores["recall_weed"], scores["f1_weed"]) == pytest.approx((0.9, 0.5, 2 / 3))


def test_confusion_matrix_has_true_classes_in_rows():
    assert score_pairs([(0, 0), (1, 0), (1, 0)])["confusion"] == "[[1, 0], [2, 0]]"


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 1)), min_size=1))
def test_accuracy_is_fraction_of_correct_predictions(pairs):
    correct_count = sum(truth == prediction for truth, prediction in pairs)
    assert score_pairs(pairs)["accuracy"] == pytest.approx(correct_count / len(pairs))
