import pytest

from tests.support import files
from tests.support.annotations import IMAGE_STEMS, WEED_POLYGON, write_coco_labels, write_yolo_polygon_labels
from tests.zoo.datasets.directory.formats.writers import create_coco_dataset, create_labelme_dataset
from tests.zoo.datasets.loading import load_directory
from weedbench import WeedbenchError

WEED = {"category_id": 2, "segmentation": [WEED_POLYGON]}


def write_labelme_polygons(root):
    shapes = [{"label": name, "points": WEED_POLYGON} for name in ("crop", "weed")]
    for stem in IMAGE_STEMS:
        files.write_text(root / f"images/{stem}.json", {"shapes": shapes})


@pytest.mark.parametrize(
    "write_labels",
    [write_yolo_polygon_labels, write_labelme_polygons, lambda root: write_coco_labels(root, [WEED_POLYGON])],
    ids=["yolo", "labelme", "coco"],
)
def test_setting_names_background_and_orders_classes(write_labels, tmp_path):
    for stem in IMAGE_STEMS:
        files.write_random_image(tmp_path / f"images/{stem}.jpg")
    write_labels(tmp_path)
    dataset = load_directory(tmp_path, classes={"background": "soil", "weed": "weed", "crop": "beet"})
    assert dataset.classes == ["soil", "weed", "beet"]
    assert dataset.samples()[1].mask[10, 10] == 1
    assert dataset.problems == []


@pytest.mark.parametrize(
    ("classes", "expected_classes", "expected_label"),
    [
        ({"weed": "dock"}, ["background", "crop", "dock"], 2),
        ({2: "crop"}, ["background", "crop"], 1),
        (["soil", "beet", "dock"], ["soil", "beet", "dock"], 2),
        (["crop", "weed"], ["background", "crop", "weed"], 2),
        (["weed", "crop"], ["background", "weed", "crop"], 1),
    ],
)
def test_coco_category_id_maps_to_configured_class(classes, expected_classes, expected_label, tmp_path):
    dataset = create_coco_dataset(tmp_path, [WEED], classes=classes)
    assert dataset.classes == expected_classes
    assert dataset.samples()[0].labels.tolist() == [expected_label]
    assert dataset.label_values[2] == expected_label


@pytest.mark.parametrize("classes", [["soil", "weed", "crop"], ["crop", "dock"]])
def test_numbers_that_may_be_positions_or_ids_are_rejected(classes, tmp_path):
    with pytest.raises(WeedbenchError, match="positions or ids"):
        create_coco_dataset(tmp_path, [WEED], classes=classes).samples()


def test_key_without_class_is_reported(tmp_path):
    (problem,) = create_coco_dataset(tmp_path, [WEED], classes={"Weed": "dock"}).problems
    assert "'Weed' in [classes] matches no class" in problem.cause


def test_class_index_cannot_reach_ignore_value(tmp_path):
    with pytest.raises(WeedbenchError, match="256 classes"):
        create_labelme_dataset(tmp_path, [{"label": number, "points": WEED_POLYGON} for number in range(255)])


def test_unicode_normalization_forms_are_one_class(tmp_path):
    shapes = [{"label": name, "points": WEED_POLYGON} for name in ("ma\u00efs", "mai\u0308s")]
    assert create_labelme_dataset(tmp_path, shapes).samples()[0].labels.tolist() == [1, 1]
