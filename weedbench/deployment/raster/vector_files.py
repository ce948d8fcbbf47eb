"""Rectangles of a raster as polygons in WGS 84: GeoJSON and shapefiles."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import shapefile
from numpy.typing import NDArray
from rasterio.crs import CRS

from weedbench.deployment.raster.georeference import WGS84, Georeference

Properties = Mapping[str, NDArray[Any]]
"""By property name, the value for each polygon."""

CHUNK_SIZE = 10_000  # polygons


def write_geojson(path: Path, georeference: Georeference, boxes: NDArray[np.float64], properties: Properties) -> None:
    """Write a FeatureCollection of N×4 xyxy pixel `boxes`, with one feature on each line."""
    with path.open("wb") as file:
        file.write(b'{"type":"FeatureCollection","features":[')
        for index, (ring, values) in enumerate(_iterate_polygons(georeference, boxes, properties)):
            feature = {
                "type": "Feature",
                "geometry": {"type": "Polygon", "coordinates": [ring]},
                "properties": dict(zip(properties, values, strict=True)),
            }
            file.write((b",\n" if index else b"\n") + msgspec.json.encode(feature))
        file.write(b"\n]}\n")


def read_geojson_properties(path: Path) -> Iterator[dict[str, Any]]:
    """Yield the properties of each feature in a file from `write_geojson`."""
    with path.open("rb") as file:
        for line in file:
            if line.startswith(b'{"type":"Feature",'):
                yield msgspec.json.decode(line.rstrip(b",\n"))["properties"]


def write_shapefile(path: Path, georeference: Georeference, boxes: NDArray[np.float64], properties: Properties) -> None:
    """Write the .shp, .shx, .dbf and .prj files of N×4 xyxy pixel `boxes` with numeric `properties`."""
    with shapefile.Writer(str(path), shapefile.POLYGON) as writer:
        for name, values in properties.items():
            writer.field(name, "N", *((9, 0) if values.dtype.kind in "iu" else (18, 6)))
        for ring, record in _iterate_polygons(georeference, boxes, properties):
            writer.poly([ring[::-1]])  # an outer ring is clockwise here
            writer.record(*record)
    path.with_suffix(".prj").write_text(CRS.from_string(WGS84).to_wkt(version="WKT1_ESRI"))


def _iterate_polygons(
    georeference: Georeference, boxes: NDArray[np.float64], properties: Properties
) -> Iterator[tuple[list[Any], tuple[Any, ...]]]:
    """Yield the counterclockwise ring and the property values of each box."""
    for start in range(0, len(boxes), CHUNK_SIZE):
        chunk = slice(start, start + CHUNK_SIZE)
        records = zip(*(values[chunk].tolist() for values in properties.values()), strict=True)
        yield from zip(georeference.convert_boxes_to_rings(boxes[chunk]).tolist(), records, strict=True)
