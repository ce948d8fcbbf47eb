import numpy as np
import pytest
import rasterio

from tests.deployment.raster.helpers import create_mask, paint_mask, write_raster
from weedbench import WeedbenchError
from weedbench.deployment.raster.reader import open_raster
from weedbench.utils.band_names import RGB_BANDS

PIXELS = paint_mask(create_mask(60, 80))
HAS_DATA = np.arange(80) + np.arange(60)[:, None] > 30
NOISE = np.random.default_rng(0).integers(1, 256, (60, 80, 5), np.uint8)


def read_whole(files, bands=RGB_BANDS, file_bands=None, bit_depth=None):
    with open_raster(files, bands, file_bands) as raster:
        values, has_data = raster.read_region((slice(0, raster.height), slice(0, raster.width)))
        return raster.convert_to_pixels(values, has_data, bit_depth), has_data


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (np.where(HAS_DATA[..., None], PIXELS, np.uint8(200)), {"nodata": 200}),  # also the red of soil
        (np.dstack([PIXELS, HAS_DATA * np.uint8(255)]), {}),
        (PIXELS, {"mask": HAS_DATA}),
        (PIXELS * HAS_DATA[..., None], {}),
        (np.dstack([PIXELS * HAS_DATA[..., None], np.full((60, 80), 255, np.uint8)]), {}),
    ],
    ids=["nodata", "alpha", "mask", "black", "black-and-opaque"],
)
def test_pixels_without_data_are_found(pixels, options, raster_path):
    actual, has_data = read_whole(write_raster(raster_path, pixels, **options))
    assert np.array_equal(has_data, HAS_DATA)
    assert np.array_equal(actual[HAS_DATA], PIXELS[HAS_DATA])


def test_black_shadow_inside_has_data(raster_path):
    pixels = PIXELS.copy()
    pixels[20:30, 20:30] = 0
    assert read_whole(write_raster(raster_path, pixels))[1].all()


def test_bands_are_selected_by_description(raster_path):
    write_raster(raster_path, NOISE, names=["Blue", "Green", "Red", "Red edge", "NIR"])
    assert np.array_equal(read_whole(raster_path, ["nir", "red"])[0], NOISE[..., [4, 2]])


def test_fourth_band_with_image_data_is_not_alpha(raster_path):
    pixels, _ = read_whole(write_raster(raster_path, NOISE[..., :4]), [*RGB_BANDS, "nir"])
    assert np.array_equal(pixels, NOISE[..., :4])


def test_files_of_bands_are_stacked(tmp_path):
    files = {band: write_raster(tmp_path / f"{band}.tif", NOISE[..., [index]]) for index, band in enumerate("ab")}
    assert np.array_equal(read_whole(files, ["b", "a"])[0], NOISE[..., [1, 0]])


def test_16_bit_raster_is_scaled_without_its_nodata_value(raster_path):
    write_raster(raster_path, np.where(HAS_DATA[..., None], PIXELS * np.uint16(16), 65535), nodata=65535)
    with open_raster(raster_path, RGB_BANDS, None) as raster:
        assert raster.read_16_bit_maximum() == 200 * 16
    assert np.array_equal(read_whole(raster_path, bit_depth=12)[0][HAS_DATA], PIXELS[HAS_DATA])


@pytest.mark.parametrize(
    ("pixels", "options", "message"),
    [
        (PIXELS, {"crs": None}, "has no CRS"),
        (PIXELS[..., :1], {}, "red,green,blue are needed"),
        (NOISE, {}, "red,green,blue are needed"),
        (PIXELS.astype(np.float32), {}, "float32 pixels have no fixed range"),
    ],
    ids=["no-crs", "one-band", "five-bands", "float"],
)
def test_invalid_raster_is_rejected(pixels, options, message, raster_path):
    with pytest.raises(WeedbenchError, match=f"field.tif: .*{message}"):
        read_whole(write_raster(raster_path, pixels, **options))


def test_truncated_raster_is_rejected(raster_path):
    raster_path.write_bytes(write_raster(raster_path, PIXELS).read_bytes()[:5000])
    with pytest.raises(WeedbenchError, match="truncated: it has 5,000 of"):
        read_whole(raster_path)


def test_raster_above_size_limit_is_rejected(tmp_path):
    options = {"crs": "EPSG:32632", "transform": rasterio.Affine.scale(0.01, -0.01), "dtype": "uint8"}
    tiling = {"tiled": True, "blockxsize": 4096, "blockysize": 4096, "sparse_ok": True, "bigtiff": "YES"}
    rasterio.open(tmp_path / "a.tif", "w", "GTiff", 150_000, 150_000, 3, **options, **tiling).close()
    with pytest.raises(WeedbenchError, match="the limits are 20 gigapixels"):
        read_whole(tmp_path / "a.tif")


def test_sidecar_files_are_ignored(raster_path):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK="NO"):
        write_raster(raster_path, PIXELS, mask=HAS_DATA)
    assert raster_path.with_suffix(".tif.msk").exists()
    raster_path.with_suffix(".tif.aux.xml").write_text("<PAMDataset><SRS>EPSG:4326</SRS></PAMDataset>")
    with open_raster(raster_path, RGB_BANDS, None) as raster:
        assert raster.georeference.crs == "EPSG:32632"
    assert read_whole(raster_path)[1].all()


def test_reference_to_overview_file_is_rejected(raster_path, tmp_path):
    with rasterio.open(write_raster(raster_path, PIXELS), "r+") as dataset:
        dataset.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=str(write_raster(tmp_path / "other.tif", PIXELS)))
    with pytest.raises(WeedbenchError, match="refers to another file"):
        read_whole(raster_path)


def test_file_name_is_not_parsed_as_url(raster_path):
    path = write_raster(raster_path, PIXELS).rename(raster_path.with_name("plot #1 é!a.tif"))
    assert np.array_equal(read_whole(path)[0], PIXELS)
