import pytest

from weedbench.data.classes import match_class_names

CLASSES = ["soil", "crop", "Weed"]
ROLES = ["background", "crop", "weed"]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["Weed", "soil", "crop"], [2, 0, 1]),
        (["weed", "CROP"], [2, 1]),
        (["background", "crop"], [0, 1]),
        (["background", "soil"], [None, 0]),
        (["carrot"], [None]),
    ],
)
def test_match_class_names(names, expected):
    assert match_class_names(names, CLASSES, ROLES) == expected


def test_name_that_matches_two_classes_regardless_of_case_is_unmatched():
    assert match_class_names(["WEED"], ["weed", "Weed"], ["weed", "weed"]) == [None]
