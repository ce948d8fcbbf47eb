import json

import numpy as np
import pytest

from tests.deployment.helpers import CROP, SOIL, WEED

rasterio = pytest.importorskip("rasterio")

# Pixels of 1 cm, from the point where the central meridian of UTM zone 32 (9° E) meets the equator.
UTM_TRANSFORM = rasterio.Affine(0.01, 0, 500_000, 0, -0.01, 0)


def paint_mask(mask):
    """Return the image that the exact segmenter maps to `mask`."""
    return np.array([SOIL, CROP, WEED], np.uint8)[mask]


def create_mask(height=600, width=700):
    """Return random squares of 10 pixels."""
    squares = np.random.default_rng(0).integers(3, size=(height // 10, width // 10), dtype=np.uint8)
    return squares.repeat(10, 0).repeat(10, 1)


def write_raster(path, pixels, crs="EPSG:32632", transform=UTM_TRANSFORM, mask=None, names=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    height, width, count = pixels.shape
    with rasterio.open(path, "w", "GTiff", width, height, count, crs, transform, pixels.dtype, **options) as dataset:
        dataset.write(pixels.transpose(2, 0, 1))
        if mask is not None:
            dataset.write_mask(mask)
        if names:
            dataset.descriptions = names
    return path


def read_raster(path):
    with rasterio.open(path) as dataset:
        return dataset.read().transpose(1, 2, 0).squeeze()


def read_features(path):
    return json.loads(path.read_bytes())["features"]
