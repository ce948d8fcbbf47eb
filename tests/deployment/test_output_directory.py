"""The files that `predict` writes, and the directories that it rejects."""

import csv
import json

import numpy as np
import pytest
from filelock import FileLock
from PIL import Image

from tests.deployment.helpers import CANBERRA_GPS, CROP, write_field_image
from tests.support import files
from weedbench import WeedbenchError

pytestmark = pytest.mark.slow

EXIF_ROTATE_CLOCKWISE = 6


@pytest.fixture(scope="module")
def flight_outputs(exact_run, tmp_path_factory):
    """Return the output directory of a rotated image, an image with the same stem, and an image with a position."""
    directory = tmp_path_factory.mktemp("flight")
    write_field_image(directory / "images/=rotated.png", orientation=EXIF_ROTATE_CLOCKWISE)
    write_field_image(directory / "images/=rotated.tif")
    write_field_image(directory / "images/north/a.png", CANBERRA_GPS)
    exact_run.predict(directory / "images", out=directory / "out")
    return directory / "out"


@pytest.fixture
def box_images(image_directory):
    pixels = np.zeros((300, 500, 3), np.uint8)
    files.write_image(image_directory / "empty.png", pixels)
    pixels[20:50, 170:210] = (250, 255, 255)
    pixels[200:240, 400:430] = (240, 255, 255)
    files.write_image(image_directory / "two.png", pixels)
    return image_directory


def read_table(output_directory):
    return list(csv.DictReader((output_directory / "predictions.csv").read_text("utf-8").splitlines()))


def test_mask_contains_class_indices(flight_outputs):
    np.testing.assert_array_equal(Image.open(flight_outputs / "masks/north/a.png"), files.create_class_mask())


def test_restored_image_is_written(flight_outputs):
    assert Image.open(flight_outputs / "restored/north/a.png").getpixel((5, 4)) == CROP


def test_outputs_apply_exif_orientation(flight_outputs):
    expected = np.rot90(files.create_class_mask(), -1)
    np.testing.assert_array_equal(Image.open(flight_outputs / "masks/=rotated.png.png"), expected)
    assert Image.open(flight_outputs / "overlays/=rotated.png.jpg").size == (30, 40)


def test_table_contains_class_cover(flight_outputs):
    covers = [[float(row["cover_crop"]), float(row["cover_weed"])] for row in read_table(flight_outputs)]
    assert covers == [pytest.approx([50 / 1200, 16 / 1200])] * 3


def test_table_escapes_spreadsheet_formulas(flight_outputs):
    assert [row["photo"] for row in read_table(flight_outputs)] == ["'=rotated.png", "'=rotated.tif", "north/a.png"]


def test_table_contains_known_positions(flight_outputs):
    assert [row["latitude"] for row in read_table(flight_outputs)] == ["", "", "-35.3075"]


def test_geojson_has_point_for_each_known_position(flight_outputs):
    features = json.loads((flight_outputs / "predictions.geojson").read_bytes())["features"]
    point = {"type": "Point", "coordinates": [149.12441667, -35.3075]}
    assert [feature["geometry"] for feature in features] == [None, None, point]
    assert features[2]["properties"]["altitude_m"] == 577.5


def test_detections_are_counted(detector_run, box_images, output_directory):
    assert detector_run.predict(box_images, out=output_directory).count_crop.tolist() == [0, 2]


def test_box_files_list_detections(detector_run, box_images, output_directory):
    detector_run.predict(box_images, out=output_directory)
    assert (output_directory / "boxes/empty.csv").read_text() == "class,score,x1,y1,x2,y2\n"
    assert "crop,0.9,170.0,20.0,210.0,50.0" in (output_directory / "boxes/two.csv").read_text()


def test_min_score_filters_detections(detector_run, box_images, output_directory):
    assert detector_run.predict(box_images, out=output_directory, min_score=0.95).count_crop.tolist() == [0, 0]


def test_input_files_are_unchanged(exact_run, image_directory, output_directory):
    write_field_image(image_directory / "a.png", CANBERRA_GPS)
    snapshot = files.snapshot_directory(image_directory)
    exact_run.predict(image_directory, out=output_directory)
    assert files.snapshot_directory(image_directory) == snapshot


def test_outputs_inside_input_directory_are_not_predicted(exact_run, image_directory):
    write_field_image(image_directory / "a.png")
    exact_run.predict(image_directory, out=image_directory / "out")
    assert exact_run.predict(image_directory, out=image_directory / "out").photo.tolist() == ["a.png"]


def test_equal_stems_in_separate_calls_get_separate_outputs(exact_run, image_directory, output_directory):
    paths = [write_field_image(image_directory / name) for name in ("a.png", "A.tif")]
    exact_run.predict(paths[0], out=output_directory)
    assert len(exact_run.predict(paths[1], out=output_directory)) == 2
    assert {path.name for path in (output_directory / "masks").iterdir()} == {"a.png.png", "A.tif.png"}


def test_predict_rejects_directory_with_foreign_masks(exact_run, image_directory, output_directory):
    write_field_image(image_directory / "a.png")
    files.write_mask(output_directory / "masks/a.png", [0, 1, 2])
    snapshot = files.snapshot_directory(output_directory)
    with pytest.raises(WeedbenchError, match="did not write it"):
        exact_run.predict(image_directory, out=output_directory)
    assert files.snapshot_directory(output_directory) == snapshot


def test_predict_rejects_directory_that_contains_inputs(exact_run, image_directory):
    write_field_image(image_directory / "a.png")
    with pytest.raises(WeedbenchError, match="contains the input images"):
        exact_run.predict(image_directory, out=image_directory)


def test_predict_rejects_outputs_of_another_run(exact_run, learned_run, image_directory, output_directory):
    write_field_image(image_directory / "a.png")
    exact_run.predict(image_directory, out=output_directory)
    snapshot = files.snapshot_directory(output_directory / "masks")
    with pytest.raises(WeedbenchError, match=f"with run {exact_run.id}, not {learned_run.id}"):
        learned_run.predict(image_directory, out=output_directory)
    assert files.snapshot_directory(output_directory / "masks") == snapshot


def test_predict_rejects_outputs_of_another_input_directory(exact_run, output_directory, tmp_path):
    exact_run.predict(write_field_image(tmp_path / "first/a.png"), out=output_directory)
    snapshot = files.snapshot_directory(output_directory / "masks")
    with pytest.raises(WeedbenchError, match="with input_directory"):
        exact_run.predict(write_field_image(tmp_path / "second/a.png"), out=output_directory)
    assert files.snapshot_directory(output_directory / "masks") == snapshot


def test_predict_rejects_locked_directory(exact_run, image_directory, output_directory):
    write_field_image(image_directory / "a.png")
    with FileLock(output_directory / ".weedbench-predict/lock"), pytest.raises(WeedbenchError, match="is writing"):
        exact_run.predict(image_directory, out=output_directory)
