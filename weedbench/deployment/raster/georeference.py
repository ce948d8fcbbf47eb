"""Conversion of pixel coordinates to WGS 84, and the size of a pixel on the ground."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from rasterio import Affine, warp
from rasterio.crs import CRS

from weedbench.errors import WeedbenchError

WGS84 = "EPSG:4326"
EARTH_CENTERED = "EPSG:4978"
COORDINATE_DECIMALS = 9  # of a degree: 0.1 mm
BASELINE_PIXELS = 100  # the distance over which a pixel's size is measured
MAX_MAP_DISTORTION = 0.01  # up to this, map lengths count as ground lengths: in UTM, but not in Web Mercator


@dataclass(frozen=True)
class Georeference:
    """The position of a raster. Map coordinates have the easting first, whatever order the CRS lists."""

    crs: CRS
    transform: Affine
    height: int
    width: int

    def convert_to_wgs84(self, points: ArrayLike) -> NDArray[np.float64]:
        """Convert (x, y) pixel coordinates, in an array of any shape, to (longitude, latitude)."""
        x, y = np.reshape(points, (-1, 2)).T
        a, b, c, d, e, f = self.transform[:6]
        try:
            longitudes, latitudes = warp.transform(self.crs, WGS84, a * x + b * y + c, d * x + e * y + f)
        except Exception as error:  # rasterio does not export the types of PROJ's errors
            raise WeedbenchError("its CRS and coordinates cannot be converted to WGS 84") from error
        coordinates = np.column_stack([longitudes, latitudes])
        if not (np.abs(coordinates) <= [360, 90]).all():
            raise WeedbenchError("its coordinates are outside the range of its CRS")
        coordinates[:, 0] -= 360 * (coordinates[:, 0] > 180)
        return coordinates.reshape(np.shape(points))

    def convert_boxes_to_rings(self, boxes: NDArray[np.float64]) -> NDArray[np.float64]:
        """Convert N×4 xyxy pixel boxes to N×5×2 closed, counterclockwise rings in WGS 84."""
        rings = self.convert_to_wgs84(boxes[:, [[0, 1], [0, 3], [2, 3], [2, 1], [0, 1]]])
        east, north = (rings[:, 1:3] - rings[:, :1]).T
        is_clockwise = east[0] * north[1] < east[1] * north[0]
        rings[is_clockwise] = rings[is_clockwise, ::-1]
        return rings.round(COORDINATE_DECIMALS)

    @cached_property
    def pixel_size(self) -> tuple[float, float]:
        """The height and width of the central pixel, in metres."""
        offsets = np.array([[0, 0], [0, BASELINE_PIXELS], [BASELINE_PIXELS, 0]])
        longitudes, latitudes = self.convert_to_wgs84(np.add(offsets, [self.width / 2, self.height / 2])).T
        points = np.column_stack(warp.transform(WGS84, EARTH_CENTERED, longitudes, latitudes, np.zeros(3)))
        size = np.linalg.norm(points[1:] - points[0], axis=1) / BASELINE_PIXELS
        if not size.all():
            raise WeedbenchError("its geotransform has a pixel size of 0")
        if self.crs.is_projected:
            a, b, _, d, e = self.transform[:5]
            map_size = np.hypot([b, a], [e, d]) * self.crs.linear_units_factor[1]
            if np.allclose(map_size, size, rtol=MAX_MAP_DISTORTION, atol=0):
                size = map_size
        return float(size[0]), float(size[1])

    def compute_hectares(self, pixel_count: int) -> float:
        return pixel_count * self.pixel_size[0] * self.pixel_size[1] / 10_000
