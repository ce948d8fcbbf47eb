from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image

from weedbench import RGB_BANDS, InvalidFileError, detect_bit_depth, group_band_files, read_bands, read_header
from weedbench.data.band_files import match_bands, write_image

NAMES = ("blue", "green", "red", "rededge", "nir", "ndvi", "thermal", "b7")
PIXELS = np.random.default_rng(0).integers(0, 256, (12, 20, len(NAMES)), np.uint8)


def write_stack(path, values, layout="contig", **options):
    stored = values if layout == "contig" else values.transpose(2, 0, 1)
    tifffile.imwrite(path, stored, photometric="minisblack", planarconfig=layout, **options)
    return path


@pytest.mark.parametrize("depth", [8, 12, 16])
@pytest.mark.parametrize("band_count", [2, 3, 4, 8])
@pytest.mark.parametrize("layout", ["contig", "separate", None], ids=["interleaved", "planar", "pages"])
def test_stack_keeps_its_bands_and_range(layout, band_count, depth, tmp_path):
    expected = PIXELS[..., :band_count]
    path = write_stack(tmp_path / "a.tif", expected.astype(np.uint16) << (depth - 8), layout)
    assert (detect_bit_depth([path]), read_header(path)) == (depth, ((20, 12), 1))
    assert_array_equal(read_bands(path, NAMES[:band_count], depth), expected)


def test_infrared_band_tagged_as_alpha_is_read_and_sets_depth(tmp_path):
    values = PIXELS[..., :4].astype(np.uint16) << np.uint16([0, 0, 0, 4])
    tifffile.imwrite(tmp_path / "a.tif", values)
    assert detect_bit_depth([tmp_path / "a.tif"]) == 12
    assert_array_equal(read_bands(tmp_path / "a.tif", (*RGB_BANDS, "nir"), 12), values >> 4)


def test_alpha_is_not_read_as_infrared_band(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.dstack([PIXELS[..., :3], np.full((12, 20), 255, np.uint8)]))
    with pytest.raises(InvalidFileError, match="has the bands red,green,blue, but"):
        read_bands(tmp_path / "a.tif", (*RGB_BANDS, "nir"))


def test_stack_is_oriented(tmp_path):
    path = write_stack(tmp_path / "a.tif", np.rot90(PIXELS), extratags=[(274, "H", 1, 6)])
    assert read_header(path) == ((20, 12), 6)
    assert_array_equal(read_bands(path, NAMES), PIXELS)


def test_float_stack_is_rejected(tmp_path):
    with pytest.raises(InvalidFileError, match="float32 pixels have no fixed range"):
        read_bands(write_stack(tmp_path / "a.tif", PIXELS.astype(np.float32)), NAMES)


def test_truncated_stack_is_rejected(tmp_path):
    path = write_stack(tmp_path / "a.tif", PIXELS)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InvalidFileError, match="damaged image"):
        read_bands(path, NAMES)


@pytest.mark.parametrize("band_count", [1, 2, 3, 4, 8])
def test_written_image_is_read_by_band_name(band_count, tmp_path):
    write_image(tmp_path / "a", PIXELS[..., :band_count], NAMES[:band_count])
    assert_array_equal(read_bands(tmp_path / "a", NAMES[:band_count][::-1]), PIXELS[..., :band_count][..., ::-1])


@pytest.mark.filterwarnings("ignore:Dataset has no geotransform")
def test_gdal_reads_written_band_names(tmp_path):
    rasterio = pytest.importorskip("rasterio")
    write_image(tmp_path / "a.tif", PIXELS, NAMES)
    with rasterio.open(tmp_path / "a.tif") as raster:
        assert raster.descriptions == NAMES
        assert_array_equal(raster.read().transpose(1, 2, 0), PIXELS)


@pytest.mark.parametrize(
    ("bands", "stored_names", "file_bands", "expected"),
    [
        (["nir", "red"], [None, None], None, [0, 1]),
        (["nir", "red"], [None] * 3, ["red", "green", "nir"], [2, 0]),
        (["nir", "rededge"], ["Red Edge", "Band 2", "NIR"], None, [2, 0]),
        (["nir", "red"], ["Red", "NIR"], ["nir", "red"], [1, 0]),
        (["red"], RGB_BANDS, ["nir", "red", "green"], [1]),
        (["red"], RGB_BANDS, NAMES, [0]),
    ],
    ids=["by position", "declared", "named", "names override declaration", "declaration overrides tags", "color"],
)
def test_bands_are_matched_by_name(bands, stored_names, file_bands, expected):
    assert match_bands(Path("a.tif"), bands, len(stored_names), stored_names, file_bands) == expected


@pytest.mark.parametrize("stored_names", [RGB_BANDS, [None] * 4, ["nir", "green", None]])
def test_other_bands_are_rejected(stored_names):
    with pytest.raises(InvalidFileError, match="the bands nir,red,ndvi are needed"):
        match_bands(Path("a.tif"), ["nir", "red", "ndvi"], len(stored_names), stored_names)


@pytest.mark.parametrize(
    ("red_pixels", "cause"),
    [(None, "no file for the band red"), (PIXELS[1:, :, 0], "size mismatch: 20x11"), (PIXELS[..., :3], "has 3 bands")],
)
def test_invalid_band_file_is_rejected(red_pixels, cause, tmp_path):
    files = {}
    for band, pixels in {"nir": PIXELS[..., 0], "red": red_pixels}.items():
        if pixels is not None:
            Image.fromarray(pixels).save(files.setdefault(band, tmp_path / f"{band}.png"))
    with pytest.raises(InvalidFileError, match=cause):
        read_bands(files, ["nir", "red"])


@pytest.mark.parametrize(
    ("nir_name", "red_edge_name", "expected"),
    [
        ("a/7_nir.png", "a/7_rededge.png", "a/7.png"),
        ("7_nir_crop.png", "7_red_edge_crop.png", "7_crop.png"),
        ("NIR-7.TIF", "REG-7.TIF", "7.TIF"),
        ("a/nir/7.png", "a/RE/7.png", "a/7.png"),
        ("red_clover_NIR.tif", "red_clover_RE.tif", "red_clover.tif"),
    ],
)
def test_band_files_form_one_image(nir_name, red_edge_name, expected):
    files = {"nir": Path(nir_name), "rededge": Path(red_edge_name)}
    assert group_band_files(files.values(), ["nir", "rededge"]) == {Path(expected): files}


def test_color_images_with_band_letters_stay_separate():
    paths = [Path("plot_b.jpg"), Path("plot_g.jpg")]
    assert group_band_files(paths, RGB_BANDS) == {path: path for path in paths}


def test_unused_band_files_are_left_out():
    assert group_band_files([Path("7_nir.png"), Path("7_red.png")], ["nir"]) == {
        Path("7.png"): {"nir": Path("7_nir.png")}
    }


@given(st.sets(st.from_regex(r"((nir|red)/)?[12](_nir|_red|_r)?\.png", fullmatch=True).map(Path), max_size=6))
def test_grouping_loses_no_file_of_a_needed_band(paths):
    images = group_band_files(sorted(paths), ["nir", "red"]).values()
    grouped = [path for files in images for path in ([files] if isinstance(files, Path) else files.values())]
    assert sorted(grouped) == sorted(paths)
