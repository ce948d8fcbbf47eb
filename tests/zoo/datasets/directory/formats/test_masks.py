import re

import numpy as np
from numpy.testing import assert_array_equal

import weedbench
from tests.support import files
from tests.zoo.datasets.loading import (
    BLACK,
    EXPECTED_MASK,
    GREEN,
    RED,
    load_directory,
)


def test_undeclared_values_error_contains_valid_toml_template(tmp_path, cli):
    files.write_random_image(tmp_path / "my field/images/a.jpg")
    files.write_mask(tmp_path / "my field/labels/a.png", [BLACK, GREEN, RED])
    output = cli("data", "check", tmp_path / "my field", status=1)
    template = re.search(r"(?s)root = .*of the pixels", output)[0]
    dataset = weedbench.create("dataset", files.write_text(tmp_path / "settings/custom.toml", template))
    assert dataset.name == "custom"
    assert dataset.classes == ["class_0", "class_1", "class_2"]
    assert_array_equal(dataset.samples()[0].mask, EXPECTED_MASK)


def test_ignore_class_maps_to_ignore_index(tmp_path):
    files.write_random_image(tmp_path / "images/a.jpg")
    files.write_mask(tmp_path / "labels/a.png", [0, 1, 2])
    dataset = load_directory(tmp_path, classes=["soil", "crop", "ignore"])
    assert dataset.classes == ["soil", "crop"]
    assert_array_equal(dataset.samples()[0].mask, np.where(EXPECTED_MASK == 2, weedbench.IGNORE, EXPECTED_MASK))
