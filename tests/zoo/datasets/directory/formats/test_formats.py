"""Behaviour that the annotation formats have in common."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.support import files
from tests.support.annotations import (
    IMAGE_STEMS,
    WEED_BOX,
    WEED_POLYGON,
    write_coco_labels,
    write_labelme_labels,
    write_voc_labels,
    write_yolo_labels,
    write_yolo_polygon_labels,
)
from tests.zoo.datasets.loading import (
    load_directory,
)
from weedbench import WeedbenchError

WEED_RLE = {"size": [30, 40], "counts": [126, *[12, 18] * 19, 12, 492]}
BOX_WRITERS = {
    "yolo": write_yolo_labels,
    "coco": write_coco_labels,
    "voc": write_voc_labels,
    "labelme": write_labelme_labels,
}
SEGMENTATION_WRITERS = {
    "yolo_polygon": write_yolo_polygon_labels,
    "coco_polygon": partial(write_coco_labels, segmentation=[WEED_POLYGON]),
    "coco_rle": partial(write_coco_labels, segmentation=WEED_RLE),
    "labelme_polygon": partial(
        write_labelme_labels, shape_type="polygon", points=np.reshape(WEED_POLYGON, (4, 2)).tolist()
    ),
}
WRITERS = BOX_WRITERS | SEGMENTATION_WRITERS


def create_dataset(root, format_name):
    for stem in IMAGE_STEMS:
        files.write_random_image(root / f"images/{stem}.JPG")
    WRITERS[format_name](root)
    return load_directory(root)


@pytest.mark.parametrize("format_name", WRITERS)
def test_format_yields_boxes_and_labels(format_name, tmp_path):
    dataset = create_dataset(tmp_path, format_name)
    empty_sample, weed_sample = dataset.samples()
    assert weed_sample.id == "images/plot ü"
    np.testing.assert_allclose(weed_sample.boxes, [WEED_BOX], atol=1e-4)
    assert [dataset.classes[label] for label in weed_sample.labels] == ["weed"]
    assert empty_sample.boxes.shape == (0, 4)


@pytest.mark.parametrize("format_name", WRITERS)
def test_system_files_cause_no_problems(format_name, tmp_path):
    for name in (".DS_Store", "images/Thumbs.db", "images/._bare.JPG", "__MACOSX/images/x.jpg", "README.txt"):
        files.write_text(tmp_path / name, "unrelated")
    assert create_dataset(tmp_path, format_name).problems == []


@pytest.mark.parametrize("format_name", SEGMENTATION_WRITERS)
def test_segmentation_is_rasterized(format_name, tmp_path):
    dataset = create_dataset(tmp_path, format_name)
    empty_sample, weed_sample = dataset.samples()
    expected_mask = np.zeros((30, 40))
    expected_mask[6:18, 4:24] = dataset.classes.index("weed")
    assert dataset.classes[0] == "background"
    assert_array_equal(weed_sample.mask, expected_mask)
    assert not empty_sample.mask.any()


@pytest.mark.parametrize("format_name", BOX_WRITERS)
def test_boxes_yield_no_masks(format_name, tmp_path):
    assert [sample.mask for sample in create_dataset(tmp_path, format_name).samples()] == [None, None]


@pytest.mark.parametrize("format_name", ["coco", "coco_polygon", "coco_rle"])
def test_unused_coco_supercategory_is_not_a_class(format_name, tmp_path):
    assert "plants" not in create_dataset(tmp_path, format_name).classes


@pytest.mark.parametrize(
    ("name", "content", "expected_message"),
    [
        ("all.json", '{"images": [],\n"categories": [],}', r"all.json:2: not valid JSON"),
        ("all.json", '{"images": [], "categories": [{"id": 1, "name": null}]}', "all.json: expected COCO"),
        ("a.xml", "", "a.xml: the file is empty"),
        ("a.xml", "<annotation>\n<object></annotation>", "a.xml:2: not valid XML"),
    ],
)
def test_malformed_label_file_is_the_only_reported_problem(name, content, expected_message, tmp_path):
    files.write_random_image(tmp_path / "a.jpg")
    files.write_text(tmp_path / name, content)
    dataset = load_directory(tmp_path)
    with pytest.raises(WeedbenchError, match=expected_message):
        dataset.samples()
    assert len(dataset.problems) == 1


def test_images_without_label_files_form_dataset(tmp_path):
    files.write_random_image(tmp_path / "a.jpg")
    assert [sample.id for sample in load_directory(tmp_path).samples()] == ["a"]


@pytest.fixture
def partially_labeled_root(tmp_path):
    files.write_random_image(tmp_path / "a.jpg")
    files.write_random_image(tmp_path / "b.jpg")
    files.write_text(tmp_path / "b.txt", "0 0.5 0.5 0.2 0.2")
    return tmp_path


def test_unlabeled_image_is_rejected_by_default(partially_labeled_root):
    with pytest.raises(WeedbenchError, match=r"a\.jpg: orphan"):
        load_directory(partially_labeled_root).samples()


@pytest.mark.parametrize(("policy", "expected_box_counts"), [("skip", [1]), ("empty", [0, 1])])
def test_unlabelled_option_accepts_unlabeled_image(policy, expected_box_counts, partially_labeled_root):
    dataset = load_directory(partially_labeled_root, classes=["weed"], unlabelled=policy)
    assert [len(sample.boxes) for sample in dataset.samples()] == expected_box_counts
