import numpy as np
import pytest
import rasterio
import shapefile

import weedbench
from tests.deployment.raster.helpers import create_mask, paint_mask, read_features, read_raster, write_raster
from tests.support import files
from weedbench.deployment.pipeline import Pipeline
from weedbench.deployment.raster import writer

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("small_blocks")]

MASK = create_mask()
HAS_DATA = np.arange(700) + np.arange(600)[:, None] > 700  # the first of the 3 x 3 windows has no data


@pytest.fixture(scope="module")
def field(exact_run, tmp_path_factory):
    """Return the directory with `images` and `out`, and the row of a raster with black filling."""
    directory = tmp_path_factory.mktemp("field")
    write_raster(directory / "images/field.tif", paint_mask(MASK) * HAS_DATA[..., None], crs="EPSG:6707")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("weedbench.deployment.raster.windows.BLOCK_SIZE", 256)
        table = exact_run.predict(directory / "images", out=directory / "out", probabilities=True, precision="float32")
    return directory, table.iloc[0]


def count_pipeline_calls(monkeypatch, failing_call=None, error=None):
    call_pipeline = Pipeline.__call__
    calls = []

    def record_call(pipeline, image, **options):
        calls.append(image.shape)
        if len(calls) == failing_call:
            raise error
        return call_pipeline(pipeline, image, **options)

    monkeypatch.setattr(Pipeline, "__call__", record_call)
    return calls


def test_mask_has_classes_and_nodata(field):
    assert np.array_equal(read_raster(field[0] / "out/masks/field.tif"), np.where(HAS_DATA, MASK, 255))


def test_restored_raster_has_pixels_and_mask(field):
    with rasterio.open(field[0] / "out/restored/field.tif") as dataset:
        assert np.array_equal(dataset.read().transpose(1, 2, 0), paint_mask(MASK) * HAS_DATA[..., None])
        assert np.array_equal(dataset.dataset_mask() > 0, HAS_DATA)


def test_probabilities_are_softmax_of_each_class(field):
    exponentials = np.exp(paint_mask(MASK) / 255)
    expected = 255 * exponentials / exponentials.sum(2, keepdims=True) * HAS_DATA[..., None]
    assert np.abs(read_raster(field[0] / "out/probabilities/field.tif") - expected).max() < 0.51


@pytest.mark.parametrize("subdirectory", ["masks", "restored", "probabilities"])
def test_output_is_tiled_with_overviews_and_input_georeference(subdirectory, field):
    with (
        rasterio.open(field[0] / "images/field.tif") as source,
        rasterio.open(field[0] / "out" / subdirectory / "field.tif") as output,
    ):
        assert (output.crs, output.transform, output.shape) == (source.crs, source.transform, source.shape)
        assert output.block_shapes[0] == (256, 256)
        assert output.compression is not None
        assert output.overviews(1) == [2, 4]


def test_cover_and_area_exclude_pixels_without_data(field):
    assert field[1].cover_weed == pytest.approx((MASK[HAS_DATA] == 2).mean())
    assert field[1].area_ha == pytest.approx(HAS_DATA.sum() * 0.01**2 / 10_000)


def test_no_other_file_remains(field):
    assert [path.name for path in (field[0] / "images").iterdir()] == ["field.tif"]
    assert not list((field[0] / "out").glob(".weedbench-predict/work-*"))


def test_window_without_data_is_skipped(exact_run, field, output_directory, monkeypatch):
    calls = count_pipeline_calls(monkeypatch)
    exact_run.predict(field[0] / "images", out=output_directory)
    assert len(calls) == 8


@pytest.mark.parametrize("error", [KeyboardInterrupt, SystemExit], ids=["interrupt", "no-final-checkpoint"])
def test_resumed_raster_equals_uninterrupted_one(error, learned_run, raster_path, tmp_path, monkeypatch):
    write_raster(raster_path, paint_mask(MASK[:, :500]))
    learned_run.predict(raster_path, out=tmp_path / "expected", probabilities=True)
    if error is SystemExit:
        monkeypatch.setattr(writer, "CHECKPOINT_INTERVAL_SECONDS", 0)
    calls = count_pipeline_calls(monkeypatch, 4, error)
    with pytest.raises(error):
        learned_run.predict(raster_path, out=tmp_path / "actual", probabilities=True)
    assert not list((tmp_path / "actual").glob("[!.]*"))
    learned_run.predict(raster_path, out=tmp_path / "actual", probabilities=True)
    assert len(calls) == 6 + 1
    for name in ("masks/field.tif", "restored/field.tif", "probabilities/field.tif"):
        assert np.array_equal(read_raster(tmp_path / "actual" / name), read_raster(tmp_path / "expected" / name))
    for name in ("predictions.csv", "overlays/field.jpg"):
        assert (tmp_path / "actual" / name).read_bytes() == (tmp_path / "expected" / name).read_bytes()


def test_damaged_tile_leaves_no_output(exact_run, raster_path, output_directory):
    content = bytearray(write_raster(raster_path, paint_mask(MASK), compress="deflate", tiled=True).read_bytes())
    with rasterio.open(raster_path) as dataset:
        offset = int(dataset.get_tag_item("BLOCK_OFFSET_1_1", "TIFF", 1))
    content[offset : offset + 100] = bytes(100)
    raster_path.write_bytes(content)
    with pytest.raises(weedbench.RowsFailed, match=r"field\.tif: damaged raster"):
        exact_run.predict(raster_path, out=output_directory)
    names = {path.name for path in output_directory.rglob("*") if path.is_file()}
    assert names - {"lock"} == {"job.json", "predictions.csv", "predictions.geojson"}


def test_raster_without_data_is_rejected(exact_run, raster_path, output_directory):
    with pytest.raises(weedbench.RowsFailed, match="has no pixels with data"):
        exact_run.predict(write_raster(raster_path, np.zeros((20, 20, 3), np.uint8)), out=output_directory)


def test_object_across_windows_gets_one_box(detector_run, raster_path, output_directory):
    expected = [[20, 30, 50, 60], [240, 100, 275, 130], [200, 300, 420, 340], [490, 230, 600, 290], [350, 10, 380, 30]]
    pixels = np.full((600, 700, 3), 50, np.uint8)
    for index, (x1, y1, x2, y2) in enumerate(expected):
        pixels[y1:y2, x1:x2] = (250 - index, 255, 255)
    table = detector_run.predict(write_raster(raster_path, pixels), out=output_directory)
    boxes = [feature["properties"] for feature in read_features(output_directory / "boxes/field.geojson")]
    assert sorted([box["x1"], box["y1"], box["x2"], box["y2"]] for box in boxes) == sorted(expected)
    assert table.count_crop[0] == 5


def test_tiff_without_georeference_is_plain_image(exact_run, raster_path, output_directory):
    exact_run.predict(files.write_image(raster_path, paint_mask(MASK[:20, :20])), out=output_directory)
    assert (output_directory / "masks/field.png").exists()


def test_black_filling_of_real_orthomosaic_is_excluded(exact_run, shared, output_directory):
    row = exact_run.predict(shared / "data/barley_orthomosaic/barley_field.tif", out=output_directory).iloc[0]
    assert (read_raster(output_directory / "masks/barley_field.tif") == 255).mean() == pytest.approx(0.422, abs=0.001)
    assert row.gsd_mm == pytest.approx(3.263, abs=0.001)
    with shapefile.Reader(shared / "data/barley_orthomosaic/barley_field.shp") as outline:  # the plot, in WGS 84
        assert [row.longitude, row.latitude] == pytest.approx(np.reshape(outline.bbox, (2, 2)).mean(0), abs=1e-7)


def test_wide_strips_get_lower_blocks(exact_run, raster_path, output_directory, monkeypatch):
    monkeypatch.setattr("weedbench.deployment.raster.windows.BLOCK_SIZE", 512)
    monkeypatch.setattr("weedbench.deployment.raster.predict.MAX_STRIP_CACHE_BYTES", 500 * 100 * 3)  # 500 rows
    calls = count_pipeline_calls(monkeypatch)
    exact_run.predict(write_raster(raster_path, paint_mask(MASK[:, :100])), out=output_directory)
    assert len(calls) == 3
    assert np.array_equal(read_raster(output_directory / "masks/field.tif"), MASK[:, :100])
