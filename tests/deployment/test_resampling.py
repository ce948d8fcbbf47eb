import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.deployment.helpers import export_edited_bundle, write_field_image
from tests.support import files
from weedbench import WeedbenchError
from weedbench.deployment.resampling import Scaler, resize_outputs


@pytest.fixture(scope="module")
def bundle(exact_run, tmp_path_factory):
    """The exact pipeline, trained at 5 mm per pixel."""
    return export_edited_bundle(exact_run, tmp_path_factory.mktemp("bundle"), gsd_mm=5)


@pytest.mark.parametrize(
    ("trained", "actual", "expected"),
    [
        (2, 6, (3, 3)),
        (2, 1, (0.5, 0.5)),
        (2, 2.05, (1, 1)),
        (None, 6, (1, 1)),
        (None, (6, 3), (2, 1)),
        (2, None, (1, 1)),
    ],
)
def test_scale_converts_to_trained_pixel_size(trained, actual, expected):
    assert Scaler(trained, is_enabled=True).compute_scale(actual) == expected


def test_scale_beyond_limit_is_rejected():
    with pytest.raises(WeedbenchError, match="100 mm per pixel is too far from the model's 2"):
        Scaler(2, is_enabled=True).compute_scale(100)


def test_boxes_are_scaled_along_each_axis():
    outputs = resize_outputs({"boxes": np.array([[10.0, 20, 30, 40]])}, (100, 200), (50, 600))
    assert outputs["boxes"].tolist() == [[30, 10, 90, 20]]


@pytest.mark.slow
@pytest.mark.parametrize(("gsd_mm", "expected_size"), [(15, (90, 120)), (2.5, (15, 20))])
def test_network_receives_resampled_image(gsd_mm, expected_size, bundle):
    pipeline = bundle.load()
    sizes = []
    pipeline._steps[-1][0].network.register_forward_pre_hook(lambda _, inputs: sizes.append(inputs[0].shape[2:]))
    prediction = pipeline(np.full((30, 40, 3), 100, np.uint8), gsd_mm=gsd_mm, probabilities=True)
    assert sizes == [expected_size]
    assert prediction.mask.shape == prediction.restored.shape[:2] == prediction.probabilities.shape[1:] == (30, 40)


@pytest.mark.slow
def test_outputs_of_resampled_image_are_in_its_pixels(bundle, image_directory, output_directory):
    path = write_field_image(image_directory / "a.png")
    table = bundle.predict(path, out=output_directory, gsd_mm=15, probabilities=True)
    assert (table.gsd_mm[0], table.scale[0]) == (15, 3)
    assert np.array_equal(Image.open(output_directory / "masks/a.png"), files.create_class_mask())
    assert np.array_equal(
        tifffile.imread(output_directory / "probabilities/a.tif").argmax(2), files.create_class_mask()
    )


@pytest.mark.slow
def test_raster_is_resampled_by_its_georeference(bundle, image_directory, output_directory, monkeypatch):
    rasterio = pytest.importorskip("rasterio")
    from tests.deployment.raster.helpers import paint_mask, read_raster, write_raster

    monkeypatch.setattr("weedbench.deployment.raster.windows.BLOCK_SIZE", 256)
    mask = np.tile(files.create_class_mask(), (6, 8))
    path = write_raster(image_directory / "a.tif", paint_mask(mask), transform=rasterio.Affine.scale(0.015, -0.015))
    table = bundle.predict(path, out=output_directory)
    assert (table.gsd_mm[0], table.scale[0]) == (15, 3)
    assert np.array_equal(read_raster(output_directory / "masks/a.tif"), mask)
