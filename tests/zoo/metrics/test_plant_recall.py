import pytest

# One crop of 4 pixels, and three weeds: 2 pixels that touch diagonally, 1 pixel, and 3 pixels.
TRUTH = [
    [1, 1, 0, 2, 0, 0, 2],
    [1, 1, 0, 0, 2, 0, 0],
    [0, 0, 0, 0, 0, 0, 0],
    [2, 2, 2, 0, 0, 0, 0],
]
# It covers 3/4 of the crop, and 1/2, 0 (the wrong class) and 1/3 of the weeds.
PREDICTION = [
    [1, 1, 0, 2, 0, 0, 1],
    [1, 0, 0, 0, 0, 0, 0],
    [0, 0, 0, 0, 0, 2, 2],
    [2, 0, 0, 0, 0, 2, 2],
]


@pytest.mark.parametrize(
    ("options", "crop", "weed"),
    [
        ("min_area=1", 1, 1 / 3),
        ("min_area=1,min_overlap=0.3", 1, 2 / 3),
        ("min_area=1,min_overlap=0.8", 0, 0),
        ("min_area=2", 1, 1 / 2),
    ],
)
def test_recall_matches_hand_calculation(options, crop, weed, score_masks):
    scores = score_masks(f"plant-recall:{options}", (TRUTH, PREDICTION))
    assert scores == pytest.approx({"plant_recall_crop": crop, "plant_recall_weed": weed})


def test_plants_are_pooled_over_images(score_masks):
    assert score_masks("plant-recall:min_area=1", (TRUTH, PREDICTION), ([[2]], [[2]]))["plant_recall_weed"] == 2 / 4


def test_class_without_plants_is_undefined(score_masks):
    assert score_masks("plant-recall:min_area=1", ([[0, 1]], [[2, 0]])) == {
        "plant_recall_crop": 0,
        "plant_recall_weed": None,
    }
