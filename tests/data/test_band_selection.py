import pytest
from numpy.testing import assert_array_equal

import weedbench
from tests.data.test_band_files import PIXELS
from weedbench import Dataset, Sample, WeedbenchError
from weedbench.data.band_selection import select_bands


def create_dataset(bands):
    pixels = PIXELS[..., :2]
    return Dataset(["crop"], [Sample("a", pixels, twin=Sample("a", 255 - pixels))], "field", bands=bands)


def test_images_and_paired_images_are_reordered():
    dataset = create_dataset(["red", "nir"])
    select_bands(dataset, ["nir", "red"])
    assert_array_equal(dataset.entries[0].image, PIXELS[..., [1, 0]])
    assert_array_equal(dataset.entries[0].twin.image, 255 - PIXELS[..., [1, 0]])


def test_missing_band_is_rejected():
    with pytest.raises(WeedbenchError, match="'field' has no band blue; its bands are red,nir"):
        select_bands(create_dataset(["red", "nir"]), ["blue"])


def test_band_names_change_image_digest():
    first, second = (create_dataset(bands).scan().metadata["a"] for bands in (["red", "nir"], ["nir", "red"]))
    assert first.image_digest != second.image_digest


def test_image_with_other_band_count_is_problem():
    assert "expected uint8 of shape (height, width, 1)" in create_dataset(["nir"]).get_all_problems()[0].cause


def test_any_named_dataset_takes_option_bands(shared):
    root = shared / "data/cwfid"
    selection = weedbench.create("dataset", "cwfid:bands=green", root=root)
    assert selection.name == "cwfid:bands=green"
    expected = weedbench.read_image(root / "images/001_image.png")[..., 1:2]
    assert_array_equal(selection.samples()[0].image, expected)
