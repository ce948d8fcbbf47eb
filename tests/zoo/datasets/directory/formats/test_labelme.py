import pytest
from numpy.testing import assert_array_equal

from tests.support.annotations import WEED_BOX, WEED_POLYGON
from tests.zoo.datasets.directory.formats.writers import (
    create_labeled_dataset,
    create_labelme_dataset,
    create_mask,
    encode_png,
)
from weedbench import IGNORE, WeedbenchError

WEED = {"label": "weed", "points": WEED_POLYGON}


def create_rectangle(label, box, **fields):
    return {"label": label, "shape_type": "rectangle", "points": [box[:2], box[2:]], **fields}


def test_reserved_labels_are_not_classes(tmp_path):
    hole = [8, 8, 12, 12]
    margin = [30, 0, 40, 30]
    shapes = [WEED, create_rectangle("_background_", hole), create_rectangle("__ignore__", margin)]
    dataset = create_labelme_dataset(tmp_path, shapes)
    (sample,) = dataset.samples()
    assert dataset.classes == ["background", "weed"]
    assert sample.boxes.tolist() == [WEED_BOX]
    assert_array_equal(sample.mask, create_mask((1, WEED_BOX), (0, hole), (IGNORE, margin)))


def test_ignore_label_among_rectangles_is_crowd_region_of_every_class(tmp_path):
    shapes = [create_rectangle(label, WEED_BOX) for label in ("crop", "weed", "__ignore__")]
    (sample,) = create_labelme_dataset(tmp_path, shapes).samples()
    assert (sample.labels.tolist(), sample.crowd_labels.tolist(), sample.mask) == ([0, 1], [0, 1], None)


def test_shapes_of_one_label_and_group_are_one_object(tmp_path):
    leaf = [30, 2, 34, 9]
    crop = [0, 20, 5, 25]
    shapes = [WEED, create_rectangle("crop", crop), create_rectangle("weed", leaf)]
    (sample,) = create_labelme_dataset(tmp_path, [{**shape, "group_id": 0} for shape in shapes]).samples()
    assert sample.boxes.tolist() == [[4, 2, 34, 18], crop]
    assert_array_equal(sample.mask, create_mask((2, WEED_BOX), (1, crop), (2, leaf)))


def test_bitmap_is_placed_at_its_corners(tmp_path):
    shape = create_rectangle("weed", [5, 7, 7, 8], shape_type="mask", mask=encode_png([[1, 1, 1], [0, 0, 1]]))
    (sample,) = create_labelme_dataset(tmp_path, [shape]).samples()
    assert sample.boxes.tolist() == [[5, 7, 8, 9]]
    assert_array_equal(sample.mask, create_mask((1, [5, 7, 8, 8]), (1, [7, 8, 8, 9])))


def test_flag_labels_image(tmp_path):
    dataset = create_labeled_dataset(tmp_path, "a.json", {"shapes": [], "flags": {"crop": False, "weed": True}})
    assert dataset.classes[dataset.samples()[0].label] == "weed"


@pytest.mark.parametrize(
    ("fields", "expected_message"),
    [
        ({"shape_type": "cuboid"}, "'cuboid' is not"),
        ({"points": [[1, 2], [3, 4]]}, "at least 3 points"),
        ({"shape_type": "mask", "mask": "AAAA"}, "not a base64-encoded PNG"),
        ({"shape_type": "mask", "mask": encode_png([[1]])}, "is 1x1, but its points span 21x13"),
    ],
)
def test_invalid_shape_is_rejected(fields, expected_message, tmp_path):
    with pytest.raises(WeedbenchError, match=rf"a\.json: shape 2: .*{expected_message}"):
        create_labelme_dataset(tmp_path, [WEED, {**WEED, **fields}]).samples()
