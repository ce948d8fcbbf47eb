import numpy as np
import pytest
from numpy.testing import assert_array_equal

import weedbench
from tests.data.test_band_files import write_stack
from tests.support import files
from tests.zoo.datasets.loading import CLASS_NAMES, EXPECTED_MASK, load_directory
from weedbench import WeedbenchError

BANDS = ("green", "red", "nir", "yellow")
PIXELS = np.random.default_rng(0).integers(0, 256, (30, 40, len(BANDS)), np.uint8)


def write_band_files(root, pattern):
    for index, band in enumerate(BANDS):
        files.write_image(root / pattern.format(band), PIXELS[..., index].astype(np.uint16) << 4)


@pytest.fixture
def toml_file(tmp_path):
    """A dataset of one 12-bit TIFF file."""
    files.write_mask(tmp_path / "masks/7.png", [0, 1, 2])
    write_stack(tmp_path / "7.tif", PIXELS.astype(np.uint16) << 4)
    content = f"bands = {list(BANDS)}\ngsd_mm = 2.5\nclasses = ['soil', 'crop', 'weed']"
    return files.write_text(tmp_path / "field.toml", content)


@pytest.mark.parametrize(
    ("image_pattern", "mask_name", "options"),
    [
        ("images/7_{}.png", "masks/7.png", {}),
        ("images/7_{}.png", "masks/7_nir.png", {}),
        ("7_{}.tif", "7_mask.png", {}),
        ("{}/7.png", "labels/7.png", {}),
        ("a/7_{}.png", "b/7.png", {"images": "a/*_nir.png", "labels": "b"}),
    ],
)
def test_band_files_form_one_sample(image_pattern, mask_name, options, tmp_path):
    write_band_files(tmp_path, image_pattern)
    files.write_mask(tmp_path / mask_name, [0, 1, 2])
    dataset = load_directory(tmp_path, bands=BANDS, classes=CLASS_NAMES, **options)
    (sample,) = dataset.samples()
    assert (dataset.problems, dataset.bit_depth) == ([], 12)
    assert_array_equal(sample.image, PIXELS)
    assert_array_equal(sample.mask, EXPECTED_MASK)


def test_band_files_have_boxes_and_blurred_pairs(tmp_path):
    write_band_files(tmp_path, "sharp/7_{}.png")
    write_band_files(tmp_path, "blurred/7_{}.png")
    files.write_text(tmp_path / "labels/7.txt", "0 0.5 0.5 0.5 0.5")
    (sample,) = load_directory(tmp_path, bands=BANDS, classes=["weed"]).samples()
    assert sample.boxes.tolist() == [[10, 7.5, 30, 22.5]]
    assert_array_equal(sample.twin.image, PIXELS)


def test_missing_band_file_is_problem(tmp_path):
    write_band_files(tmp_path, "7_{}.png")
    (tmp_path / "7_nir.png").unlink()
    assert "no file for the band nir" in load_directory(tmp_path, bands=BANDS).get_all_problems()[0].cause


def test_changed_band_file_invalidates_cached_scan(tmp_path):
    write_band_files(tmp_path / "data", "7_{}.png")
    data = str(files.write_text(tmp_path / "data/field.toml", f"bands = {list(BANDS)}")) + ":bands=red,nir"
    assert weedbench.check_data(data, cache=tmp_path / "cache").passed
    files.write_text(tmp_path / "data/7_nir.png", "damaged")
    assert not weedbench.check_data(data, cache=tmp_path / "cache").passed


def test_toml_file_declares_bands_and_scale(toml_file):
    dataset = weedbench.create("dataset", str(toml_file))
    assert (dataset.name, dataset.bands, dataset.gsd_mm) == ("field", BANDS, 2.5)
    assert_array_equal(dataset.samples()[0].image, PIXELS)


def test_option_selects_among_declared_bands(toml_file):
    dataset = weedbench.create("dataset", f"{toml_file}:bands=nir,green")
    assert (dataset.name, dataset.file_bands) == ("field:bands=nir,green", BANDS)
    assert_array_equal(dataset.samples()[0].image, PIXELS[..., [2, 0]])


@pytest.mark.parametrize("options", [{"bands": "nir,nir"}, {"bands": []}, {"gsd_mm": 0}])
def test_invalid_setting_is_rejected(options, toml_file):
    with pytest.raises(WeedbenchError, match=rf"field\.toml.*{next(iter(options))}"):
        load_directory(toml_file, **options)
