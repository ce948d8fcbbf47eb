import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.support import files
from tests.zoo.datasets.loading import EXPECTED_MASK, GREEN, RED, load_directory
from weedbench import WeedbenchError


def read_mask(root, values, classes):
    files.write_random_image(root / "images/a.jpg")
    files.write_image(root / "masks/a.jpg", np.array(values, np.uint8)[EXPECTED_MASK], quality=90)
    return load_directory(root, classes=classes).samples()[0].mask


@pytest.mark.parametrize(
    ("values", "keys"), [([0, 128, 255], [0, 128, 255]), ([(0, 0, 0), GREEN, RED], ["#000000", "#00ff00", "#ff0000"])]
)
def test_compression_artifacts_take_nearest_declared_value(values, keys, tmp_path):
    classes = dict(zip(keys, ["soil", "crop", "weed"], strict=True))
    assert_array_equal(read_mask(tmp_path, values, classes), EXPECTED_MASK)


def test_region_of_undeclared_value_is_rejected(tmp_path):
    with pytest.raises(WeedbenchError, match="unknown mask value near"):
        read_mask(tmp_path, [0, 128, 255], {0: "soil", 255: "weed"})


def test_template_lists_no_compression_artifacts(tmp_path):
    files.write_random_image(tmp_path / "images/a.jpg")
    files.write_image(tmp_path / "masks/a.jpg", np.kron(EXPECTED_MASK > 0, np.full((5, 5), 255, np.uint8)))
    (problem,) = load_directory(tmp_path).problems
    assert re.findall(r"(?m)^\d+", problem.cause) == ["0", "255"]


def test_adjacent_values_are_rejected(tmp_path):
    with pytest.raises(WeedbenchError, match="values 0 and 1 indistinguishable"):
        read_mask(tmp_path, [0, 1, 2], ["soil", "crop", "weed"])
