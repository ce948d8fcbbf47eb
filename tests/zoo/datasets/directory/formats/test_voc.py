import math

import pytest
from numpy.testing import assert_allclose

from tests.support.annotations import WEED_BOX
from tests.zoo.datasets.directory.formats.writers import create_labeled_dataset

BOX = "<bndbox><xmin>4</xmin><ymin>6</ymin><xmax>24</xmax><ymax>18</ymax></bndbox>"


def create_dataset(root, content, name="weed", encoding="utf-8"):
    declaration = f'<?xml version="1.0" encoding="{encoding}"?>'
    text = f"{declaration}<annotation><object><name>{name}</name>{content}</object></annotation>"
    return create_labeled_dataset(root, "a.xml", text, encoding)


@pytest.mark.parametrize(("encoding", "name"), [("gb2312", "玉米"), ("iso-8859-1", "maïs"), ("utf-16", "maïs")])
def test_declared_encoding_is_used(encoding, name, tmp_path):
    dataset = create_dataset(tmp_path, BOX, name, encoding)
    assert dataset.classes == [name]
    assert dataset.samples()[0].boxes.tolist() == [WEED_BOX]


def test_difficult_object_is_crowd_region(tmp_path):
    (sample,) = create_dataset(tmp_path, f"<difficult>1</difficult>{BOX}").samples()
    assert (sample.boxes.tolist(), sample.crowd_boxes.tolist()) == ([], [WEED_BOX])


@pytest.mark.parametrize(
    "content",
    [
        f"<robndbox><cx>14</cx><cy>12</cy><w>20</w><h>12</h><angle>{math.pi / 2}</angle></robndbox>",
        f"{BOX}<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>",
    ],
)
def test_rotated_box_is_enclosed(content, tmp_path):
    assert_allclose(create_dataset(tmp_path, content).samples()[0].boxes, [[8, 2, 20, 22]])


def test_unread_polygon_is_reported(tmp_path):
    (problem,) = create_dataset(tmp_path, f"{BOX}<polygon><x1>4</x1></polygon>").problems
    assert "<polygon> elements are not read" in problem.cause
