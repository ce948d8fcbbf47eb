"""Coordinates against cases worked by hand."""

import math

import numpy as np
import pytest
from rasterio import Affine
from rasterio.crs import CRS

from weedbench.deployment.raster.georeference import Georeference

US_FOOT = 1200 / 3937
# On WGS 84 at the equator, a degree is a * pi / 180 of longitude, and a * (1 - e^2) * pi / 180 of latitude.
LONGITUDE_DEGREE_M = 111_319.491
LATITUDE_DEGREE_M = 110_574.276
UTM_SCALE = 0.9996


def create_georeference(epsg, pixel_size, left, top):
    return Georeference(CRS.from_epsg(epsg), Affine(pixel_size, 0, left, 0, -pixel_size, top), 100, 100)


@pytest.mark.parametrize("epsg", [32632, 6707], ids=["easting-first", "northing-first"])
def test_utm_pixel_is_converted_to_longitude_and_latitude(epsg):
    actual = create_georeference(epsg, 0.5, 500_000, 50).convert_to_wgs84([40, 80])  # 20 m east and 10 m north
    expected = [9 + 20 / UTM_SCALE / LONGITUDE_DEGREE_M, 10 / UTM_SCALE / LATITUDE_DEGREE_M]
    assert actual == pytest.approx(expected, abs=1e-9)


def test_false_origin_in_feet_is_projection_origin():
    """New York Long Island has its origin at 74° W, 40° 10' N, and a false easting of 984,250 feet."""
    actual = create_georeference(2263, 0.5, 984_240, 5).convert_to_wgs84([20, 10])
    assert actual == pytest.approx([-74, 40 + 10 / 60], abs=2e-5)  # NAD83 is within 2 m of WGS 84


def test_degrees_keep_longitude_first():
    assert create_georeference(4326, 1e-6, 10, 60).convert_to_wgs84([30, 20]) == pytest.approx([10.00003, 59.99998])


@pytest.mark.parametrize(
    ("epsg", "pixel_size", "left", "top", "expected"),
    [
        (6707, 0.01, 570_000, 4_975_000, (0.01, 0.01)),
        (2263, 0.1, 984_250, 200_000, (0.1 * US_FOOT, 0.1 * US_FOOT)),
        (4326, 1e-7, 10, 60, (0.0111412, 0.0055800)),  # at 60°, degrees are 111,412 and 55,800 m
        (3857, 0.02, 0, 6_378_137 * math.log(math.tan(math.radians(75))), (0.0100083, 0.0100252)),
    ],
    ids=["northing-first", "feet", "degrees", "web-mercator"],
)
def test_pixel_size_is_in_metres_on_ground(epsg, pixel_size, left, top, expected):
    assert create_georeference(epsg, pixel_size, left, top).pixel_size == pytest.approx(expected, rel=1e-4)


def test_rotation_keeps_pixel_size():
    georeference = Georeference(CRS.from_epsg(32632), Affine(0.03, 0.08, 500_000, 0.04, -0.06, 0), 100, 100)
    assert georeference.pixel_size == pytest.approx((0.1, 0.05))


@pytest.mark.parametrize("row_direction", [-1, 1], ids=["north-up", "south-up"])
def test_rings_are_counterclockwise(row_direction):
    georeference = Georeference(CRS.from_epsg(4326), Affine(1, 0, 0, 0, row_direction, 0), 10, 10)
    (ring,) = georeference.convert_boxes_to_rings(np.array([[1.0, 2, 4, 4]]))
    x, y = ring.T
    assert (x[:-1] * y[1:] - x[1:] * y[:-1]).sum() / 2 == 6
