import pytest

from weedbench.deployment.raster import windows

pytest.importorskip("rasterio")


@pytest.fixture
def small_blocks(monkeypatch):
    """Use blocks of 256 pixels, so that a small raster has several windows."""
    monkeypatch.setattr(windows, "BLOCK_SIZE", 256)


@pytest.fixture
def raster_path(image_directory):
    return image_directory / "field.tif"
