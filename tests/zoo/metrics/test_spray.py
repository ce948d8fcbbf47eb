import pytest

import weedbench
from weedbench import IGNORE, WeedbenchError

# Four cells of 2 x 2 pixels, with 1, 2, 0 and 1 weed pixels, 1, 0, 4 and 0 crop pixels, and 15 labelled pixels.
TRUTH = [
    [2, 1, 2, 2, 1, 1, 0, 2],
    [0, 0, 0, 0, 1, 1, 0, IGNORE],
]
# Weeds cover 1/2 of the first cell and 1/4 of the third. The one in the last cell is at the ignored pixel.
PREDICTION = [
    [2, 2, 0, 1, 1, 1, 0, 0],
    [0, 0, 0, 0, 1, 2, 0, 2],
]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("cell_size=2", (1 / 4, 5 / 5, 8 / 15)),
        ("cell_size=2,threshold=0.25", (1 / 4, 1 / 5, 4 / 15)),
        ("cell_size=2,threshold=0.25,margin=1", (3 / 4, 1 / 5, 8 / 15)),
        ("cell_size=0.01,unit=m,threshold=0.25,margin=0.011", (3 / 4, 5 / 5, 12 / 15)),
    ],
)
def test_rates_match_hand_calculation(options, expected, score_masks):
    scores = score_masks(f"spray:{options}", (TRUTH, PREDICTION), gsd_mm=5)
    assert (scores["weed_hit_rate"], scores["crop_hit_rate"], scores["sprayed_area"]) == pytest.approx(expected)


def test_hit_rates_are_undefined_without_plants(score_masks):
    assert score_masks("spray", ([[0]], [[0]])) == {"weed_hit_rate": None, "crop_hit_rate": None, "sprayed_area": 0}


@pytest.mark.parametrize("option", ["unit=m", "cell_size=0.5", "threshold=1", "margin=-1"])
def test_invalid_option_is_rejected(option, score_masks):
    with pytest.raises(WeedbenchError, match=option.partition("=")[0]):
        score_masks(f"spray:{option}", (TRUTH, PREDICTION))


def test_dataset_without_weed_class_is_rejected():
    with pytest.raises(WeedbenchError, match="no weed class"):
        weedbench.create("metric", "spray", class_roles=["background", "crop"])
