import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pycocotools import mask as coco_mask

from tests.support.annotations import WEED_BOX, WEED_POLYGON
from tests.support.files import write_random_image
from tests.zoo.datasets.directory.formats.writers import (
    create_coco_content,
    create_coco_dataset,
    create_labeled_dataset,
    create_mask,
)
from weedbench import IGNORE, WeedbenchError

BBOX = [4, 6, 20, 12]


@pytest.mark.parametrize(("flag", "is_crowd"), [("0", False), ("false", False), (None, False), ("1", True), (1, True)])
def test_iscrowd_selects_box_or_crowd_region(flag, is_crowd, tmp_path):
    annotation = {"bbox": BBOX, "segmentation": [WEED_POLYGON], "iscrowd": flag}
    (sample,) = create_coco_dataset(tmp_path, [annotation]).samples()
    if is_crowd:
        assert (sample.boxes.tolist(), sample.crowd_boxes.tolist()) == ([], [WEED_BOX])
        assert sample.crowd_labels.tolist() == [1]
    else:
        assert (sample.boxes.tolist(), sample.crowd_boxes) == ([WEED_BOX], None)
    assert_array_equal(sample.mask, create_mask((1, WEED_BOX)))


def test_crowd_without_segmentation_is_ignored_in_mask(tmp_path):
    annotations = [{"segmentation": [WEED_POLYGON]}, {"bbox": [0, 0, 10, 10], "iscrowd": 1}]
    (sample,) = create_coco_dataset(tmp_path, annotations).samples()
    assert_array_equal(sample.mask, create_mask((IGNORE, [0, 0, 10, 10]), (1, WEED_BOX)))


def test_rotated_box_is_enclosed(tmp_path):
    (sample,) = create_coco_dataset(tmp_path, [{"bbox": BBOX, "attributes": {"rotation": 90}}]).samples()
    assert sample.boxes.tolist() == [[8, 2, 20, 22]]


def test_box_is_derived_from_compressed_mask(tmp_path):
    expected_mask = create_mask((1, WEED_BOX))
    counts = coco_mask.encode(np.asfortranarray(expected_mask))["counts"].decode()
    (sample,) = create_coco_dataset(tmp_path, [{"segmentation": {"size": [30, 40], "counts": counts}}]).samples()
    assert sample.boxes.tolist() == [WEED_BOX]
    assert_array_equal(sample.mask, expected_mask)


def test_ids_written_as_text_match_numbers(tmp_path):
    (sample,) = create_coco_dataset(tmp_path, [{"image_id": "1", "category_id": "2", "bbox": BBOX}]).samples()
    assert sample.labels.tolist() == [1]


def test_annotation_without_geometry_labels_image(tmp_path):
    dataset = create_coco_dataset(tmp_path, [{"category_id": 2}])
    (sample,) = dataset.samples()
    assert (dataset.classes, sample.label, sample.boxes) == (["crop", "weed"], 1, None)


def test_image_of_ignored_class_is_left_out(tmp_path):
    content = create_coco_content([{"category_id": 1}, {"category_id": 2, "image_id": 2}])
    content["images"].append({"id": 2, "file_name": "b.png"})
    write_random_image(tmp_path / "b.png")
    dataset = create_labeled_dataset(tmp_path, "all.json", content, classes={"weed": "ignore"})
    assert [sample.id for sample in dataset.samples()] == ["a"]


@pytest.mark.parametrize(
    ("annotations", "expected_message"),
    [
        ([{"category_id": 1}, {"category_id": 2}], "several image-level labels"),
        ([{"bbox": BBOX}, {}], "no bbox or segmentation"),
        ([{"bbox": BBOX, "iscrowd": "many"}], "0 or 1 for iscrowd"),
        ([{"bbox": [*BBOX, 45]}], "rotation"),
        ([{"bbox": BBOX, "segmentation": [[*WEED_POLYGON, float("nan"), 0]]}], "annotation 1: .* not nan"),
        ([{"bbox": BBOX, "segmentation": [[*WEED_POLYGON, 1e8, 0]]}], "annotation 1: .* not 100000000"),
        ([{"bbox": BBOX, "segmentation": [[*WEED_POLYGON, 1e6, 0]]}], "far outside"),
        ([{"bbox": BBOX, "segmentation": {"size": [30, 40], "counts": [5, 5]}}], "sum to 10"),
        ([{"bbox": BBOX, "segmentation": {"size": [30, 40], "counts": [1201, -1]}}], "negative"),
        ([{"bbox": BBOX, "segmentation": {"size": [30, 40], "counts": "55"}}], "do not encode 40x30"),
        ([{"bbox": BBOX, "segmentation": {"size": [40, 30], "counts": [1200]}}], "is 30x40, not 40x30"),
    ],
)
def test_invalid_annotation_is_rejected(annotations, expected_message, tmp_path):
    with pytest.raises(WeedbenchError, match=rf"all\.json: .*{expected_message}"):
        create_coco_dataset(tmp_path, annotations).samples("train")


def test_huge_size_of_missing_image_is_rejected(tmp_path):
    content = create_coco_content([{"segmentation": [WEED_POLYGON]}])
    content["images"][0].update(file_name="missing.png", width=10**6, height=10**6)
    with pytest.raises(WeedbenchError, match="not 1000000x1000000"):
        create_labeled_dataset(tmp_path, "all.json", content).samples("train")
