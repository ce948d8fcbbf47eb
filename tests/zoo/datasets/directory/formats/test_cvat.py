import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.support import files
from tests.support.annotations import WEED_BOX
from tests.zoo.datasets.directory.formats.writers import create_labeled_dataset, create_mask
from tests.zoo.datasets.loading import load_directory
from weedbench import WeedbenchError

LABEL_TYPES = {"weed": "any", "crop": "any", "stem": "points"}
LABELS = "".join(f"<label><name>{name}</name><type>{kind}</type></label>" for name, kind in LABEL_TYPES.items())
BOX = '<box label="weed" xtl="4" ytl="6" xbr="24" ybr="18" {}/>'
POLYGON = '<polygon label="weed" points="4,6;24,6;24,18;4,18" {}/>'
MASK = '<mask label="{}" rle="0, 3, 2, 1" left="5" top="7" width="3" height="2" {}/>'


def create_dataset(root, shapes, tracks=""):
    meta = f"<meta><task><labels>{LABELS}</labels></task></meta>"
    image = f'<image id="0" name="a.png" width="40" height="30">{shapes}</image>'
    return create_labeled_dataset(root, "annotations.xml", f"<annotations>{meta}{image}{tracks}</annotations>")


def test_boxes_are_read_with_declared_classes(tmp_path):
    dataset = create_dataset(tmp_path, BOX.format("") + BOX.format('rotation="270.00"'))
    assert dataset.classes == ["weed", "crop"]
    assert dataset.samples()[0].boxes.tolist() == [WEED_BOX, [8, 2, 20, 22]]


def test_shapes_are_painted_in_z_order(tmp_path):
    (sample,) = create_dataset(tmp_path, MASK.format("crop", 'z_order="1"') + POLYGON.format('z_order="0"')).samples()
    assert_array_equal(sample.mask, create_mask((1, WEED_BOX), (2, [5, 7, 8, 8]), (2, [7, 8, 8, 9])))


def test_ellipse_is_rotated_clockwise(tmp_path):
    (sample,) = create_dataset(
        tmp_path, '<ellipse label="weed" cx="20" cy="15" rx="14" ry="4" rotation="45"/>'
    ).samples()
    assert (sample.mask[22, 27], sample.mask[7, 27]) == (1, 0)
    assert sample.mask.sum() == pytest.approx(np.pi * 14 * 4, rel=0.05)
    extent = np.sqrt((14**2 + 4**2) / 2)
    assert_allclose(sample.boxes, [[20 - extent, 15 - extent, 20 + extent, 15 + extent]], atol=0.05)


def test_group_is_one_object(tmp_path):
    shapes = BOX.format('group_id="3"') + MASK.format("weed", 'group_id="3"')
    (sample,) = create_dataset(tmp_path, shapes).samples()
    assert (sample.boxes.tolist(), sample.mask.sum()) == ([WEED_BOX], 4)


def test_tag_labels_image(tmp_path):
    dataset = create_dataset(tmp_path, '<tag label="crop"/>')
    assert (dataset.classes, dataset.samples()[0].label) == (["weed", "crop"], 1)


def test_subsets_select_images_and_splits(tmp_path):
    images = ""
    for subset, shapes in {"Train": BOX.format(""), "Validation": ""}.items():
        files.write_random_image(tmp_path / f"images/{subset}/a.png")
        images += f'<image name="a.png" subset="{subset}">{shapes}</image>'
    files.write_random_image(tmp_path / "images/b.png")
    images += '<image name="b.png" subset="Test"/>'
    files.write_text(tmp_path / "annotations.xml", f"<annotations>{images}</annotations>")
    samples = load_directory(tmp_path).samples()
    assert [(sample.split, len(sample.boxes)) for sample in samples] == [("train", 1), ("val", 0), ("test", 0)]


@pytest.mark.parametrize(
    ("element", "expected_message"),
    [('<skeleton label="stem"/>', "1 <skeleton> annotations are not read"), ('<tag label="wet"/>', "image-level")],
)
def test_unread_annotation_is_reported(element, expected_message, tmp_path):
    dataset = create_dataset(tmp_path, BOX.format("") + element)
    (problem,) = dataset.problems
    assert expected_message in problem.cause
    assert dataset.classes == ["weed", "crop"]


def test_tracks_are_rejected(tmp_path):
    with pytest.raises(WeedbenchError, match=r"1 tracks are not read.*CVAT for images"):
        create_dataset(tmp_path, "", '<track id="0" label="weed"/>').samples()
