import pytest

import weedbench
from tests.support import files
from weedbench import WeedbenchError


@pytest.mark.parametrize(
    "name",
    [
        "cwfid",
        "bonirob",
        "rice",
        "deblurweedseg",
        "soybean",
        "uav-sorghum",
        "peanut",
        "phenobench",
        "weednet",
        "weedsgalore",
        "wranet-prepared",
    ],
)
def test_named_dataset_rejects_unrelated_directory(name, tmp_path):
    files.write_random_image(tmp_path / "unrelated.jpg")
    with pytest.raises(WeedbenchError, match=tmp_path.name):
        weedbench.create("dataset", name, root=tmp_path)
