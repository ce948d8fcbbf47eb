"""A field of 3 x 2.5 m at the origin of UTM zone 32, in cells of 0.5 m. Its last column of cells has no data."""

import numpy as np
import pytest
import shapefile
from rasterio import Affine
from rasterio.crs import CRS

import weedbench
from tests.deployment.helpers import export_edited_bundle, write_field_image
from tests.deployment.raster.helpers import paint_mask, read_features, write_raster
from tests.deployment.raster.test_georeference import LATITUDE_DEGREE_M, LONGITUDE_DEGREE_M, US_FOOT, UTM_SCALE

pytestmark = pytest.mark.slow


def write_field(path, **options):
    mask = np.zeros((250, 300), np.uint8)
    mask[60:80, 110:135] = 2  # 20% of the cell in row 1 and column 2
    mask[210:215, 10:15] = 2  # 1% of the cell in row 4 and column 0
    mask[100:150, :50] = 1
    pixels = paint_mask(mask)
    pixels[:, 250:] = 0
    return write_raster(path, pixels, **options)


@pytest.fixture(scope="module")
def predict(exact_run, tmp_path_factory):
    """Return a function that returns the row, the features and the path of the prescription for its options."""
    directory = tmp_path_factory.mktemp("spray")
    raster_path = write_field(directory / "images/field.tif", crs="EPSG:6707")

    def call(**options):
        table = exact_run.predict(raster_path, out=directory / "out", **{"spray_cell_size": 0.5} | options)
        path = directory / "out/prescription/field.geojson"
        return table.iloc[0], read_features(path), path

    return call


def list_cells(features):
    return [(feature["properties"]["row"], feature["properties"]["column"]) for feature in features]


def test_cells_with_weeds_are_sprayed(predict):
    assert [feature["properties"] for feature in predict()[1]] == [
        {"row": 1, "column": 2, "weed_cover": 0.2, "area_m2": 0.25},
        {"row": 4, "column": 0, "weed_cover": 0.01, "area_m2": 0.25},
    ]


def test_totals_count_only_area_with_data(predict):
    row = predict()[0]
    assert (row.treated_ha, row.herbicide_saved) == pytest.approx((0.5 / 10_000, 1 - 2 / 25))


def test_cell_corners_are_in_wgs84(predict):
    metres = np.array([[1, -0.5], [1, -1], [1.5, -1], [1.5, -0.5], [1, -0.5]])
    expected = metres / UTM_SCALE / [LONGITUDE_DEGREE_M, LATITUDE_DEGREE_M] + [9, 0]
    np.testing.assert_allclose(predict()[1][0]["geometry"]["coordinates"], [expected], rtol=0, atol=1e-9)


def test_threshold_and_margin_select_cells(predict):
    features = predict(spray_threshold=0.05, spray_margin=0.1)[1]
    assert list_cells(features) == [(row, column) for row in (0, 1, 2) for column in (1, 2, 3)]


def test_field_without_sprayed_cells_gets_empty_map(predict):
    row, features, path = predict(spray_threshold=0.5)
    with shapefile.Reader(path.with_suffix(".shp")) as reader:
        assert (row.herbicide_saved, features, len(reader)) == (1, [], 0)


def test_shapefile_equals_geojson(predict):
    _, features, path = predict()
    with shapefile.Reader(path.with_suffix(".shp")) as reader:
        assert [record.as_dict() for record in reader.records()] == [feature["properties"] for feature in features]
        assert np.array_equal(reader.shape(0).points[::-1], features[0]["geometry"]["coordinates"][0])
    assert CRS.from_wkt(path.with_suffix(".prj").read_text()).to_epsg() == 4326


def test_other_settings_reuse_mask(predict):
    mask_path = predict()[2].parents[1] / "masks/field.tif"
    modification_time = mask_path.stat().st_mtime_ns
    assert list_cells(predict(spray_cell_size=1)[1]) == [(0, 1), (2, 0)]
    assert mask_path.stat().st_mtime_ns == modification_time


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("EPSG:2263", Affine(0.01 / US_FOOT, 0, 984_250, 0, -0.01 / US_FOOT, 200_000)),
        ("EPSG:4326", Affine(0.01 / 55_800, 0, 10, 0, -0.01 / 111_412, 60)),
    ],
    ids=["feet", "degrees"],
)
def test_cell_size_is_in_metres_in_any_crs(crs, transform, exact_run, raster_path, output_directory):
    write_field(raster_path, crs=crs, transform=transform)
    table = exact_run.predict(raster_path, out=output_directory, spray_cell_size=0.5)
    assert list_cells(read_features(output_directory / "prescription/field.geojson")) == [(1, 2), (4, 0)]
    assert table.treated_ha[0] == pytest.approx(0.5 / 10_000, rel=1e-4)


def test_cells_under_boxes_of_weeds_are_sprayed(detector_run, raster_path, output_directory, tmp_path):
    bundle = export_edited_bundle(detector_run, tmp_path / "bundle", class_roles={"crop": "weed"})
    pixels = np.full((300, 300, 3), 50, np.uint8)
    pixels[250:275, 90:110] = 255
    bundle.predict(write_raster(raster_path, pixels), out=output_directory, spray_cell_size=1)
    features = read_features(output_directory / "prescription/field.geojson")
    assert list_cells(features) == [(2, 0), (2, 1)]
    assert [feature["properties"]["weed_cover"] for feature in features] == [0.025, 0.025]


def test_cell_below_one_pixel_is_rejected_before_prediction(exact_run, raster_path, output_directory):
    with pytest.raises(weedbench.RowsFailed, match=r"at least the pixel size 0\.01"):
        exact_run.predict(write_field(raster_path), out=output_directory, spray_cell_size=0.001)
    assert not (output_directory / "masks").exists()


def test_plain_image_is_rejected(exact_run, image_directory, output_directory):
    with pytest.raises(weedbench.WeedbenchError, match="needs a GeoTIFF with a CRS"):
        exact_run.predict(write_field_image(image_directory / "a.png"), out=output_directory, spray_cell_size=1)


@pytest.mark.parametrize(
    "options", [{"spray_cell_size": 0}, {"spray_cell_size": 1, "spray_threshold": 5}, {"spray_margin": 1}]
)
def test_invalid_settings_are_rejected(options, output_directory):
    with pytest.raises(weedbench.WeedbenchError, match="spray_"):
        weedbench.predict("r0", "field.tif", out=output_directory, **options)


def test_command_prints_herbicide_saved(exact_run, cli, raster_path, output_directory):
    arguments = exact_run.id, write_field(raster_path), "--out", output_directory, *exact_run.cli_options
    assert "92.0%" in cli("predict", *arguments, "--spray-cell-size", 0.5)
