"""Prescription maps: the cells of a raster to spray, derived from its mask or its boxes."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from rasterio.windows import Window

from weedbench.data.sample import IGNORE, Pixels
from weedbench.deployment.job import SpraySettings
from weedbench.deployment.prediction import JPEG_QUALITY
from weedbench.deployment.raster.boxes import read_boxes
from weedbench.deployment.raster.gdal import open_geotiff, report_read_errors
from weedbench.deployment.raster.preview import get_preview_step
from weedbench.deployment.raster.reader import Raster
from weedbench.deployment.raster.vector_files import write_geojson, write_shapefile
from weedbench.deployment.raster.windows import TILE_SIZE, Region, list_regions
from weedbench.metrics.spray_grid import SprayGrid

REGION_WIDTH = 8192
WEED = 1  # in the masks that the grid counts; 0 is any other pixel with data
CELL_FILL = (0, 110, 255, 70)
CELL_OUTLINE = (0, 110, 255)
MIN_OUTLINED_SIZE = 6  # preview pixels


def create_spray_grid(raster: Raster, settings: SpraySettings) -> SprayGrid:
    """Create an empty grid for a mask of `WEED` and 0."""
    return SprayGrid((raster.height, raster.width), 2, settings.cell_size, raster.georeference.pixel_size)


class Prescription:
    """The prescription map of one raster."""

    def __init__(self, raster: Raster, settings: SpraySettings, classes: list[str], weed_classes: list[str]) -> None:
        self._raster = raster
        self._settings = settings
        self._classes = classes
        self._weed_classes = weed_classes
        self._grid = create_spray_grid(raster, settings)

    def write_files(self, sources: Mapping[str, Path], directory: Path) -> dict[str, Any]:
        """Write the map from the raster's outputs, given by subdirectory. Return its columns in predictions.csv."""
        raster = self._raster
        regions = list_regions(raster.height, raster.width, TILE_SIZE, REGION_WIDTH)
        read_weeds = self._read_mask if "masks" in sources else self._rasterize_boxes
        with raster.limit_cache(TILE_SIZE):
            for region, weeds in read_weeds(sources.get("masks") or sources["boxes"], regions):
                self._grid.add_window(weeds, region[0].start, region[1].start)
        rows, columns = self._grid.select_cells([WEED], self._settings.threshold, self._settings.margin).nonzero()
        counts = self._grid.counts[rows, columns].astype(np.int64)
        pixel_counts = counts.sum(1)
        properties = {
            "row": rows,
            "column": columns,
            "weed_cover": (counts[:, WEED] / pixel_counts).round(6),
            "area_m2": (pixel_counts * np.prod(raster.georeference.pixel_size)).round(6),
        }
        boxes = self._compute_cell_boxes(rows, columns)
        write_geojson(directory / "prescription.geojson", raster.georeference, boxes, properties)
        write_shapefile(directory / "prescription.shp", raster.georeference, boxes, properties)
        _draw_cells(sources["overlays"], boxes / get_preview_step(raster.height, raster.width), directory)
        treated_count = int(pixel_counts.sum())
        return {
            "spray_cell_size": self._settings.cell_size,
            "spray_threshold": self._settings.threshold,
            "spray_margin": self._settings.margin,
            "treated_ha": raster.georeference.compute_hectares(treated_count),
            "herbicide_saved": 1 - treated_count / int(self._grid.counts.sum(dtype=np.int64)),
        }

    def _read_mask(self, path: Path, regions: list[Region]) -> Iterator[tuple[Region, Pixels]]:
        weed_indices = [self._classes.index(name) for name in self._weed_classes]
        with open_geotiff(path) as dataset:
            for region in regions:
                with report_read_errors(path):
                    mask = dataset.read(1, window=Window.from_slices(*region))
                weeds = (mask == IGNORE) * np.uint8(IGNORE)
                for index in weed_indices:
                    weeds |= mask == index
                yield region, weeds

    def _rasterize_boxes(self, path: Path, regions: list[Region]) -> Iterator[tuple[Region, Pixels]]:
        """Count every pixel that a weed's box touches as weed."""
        exact_boxes = read_boxes(path, self._weed_classes)
        boxes = np.hstack([np.floor(exact_boxes[:, :2]), np.ceil(exact_boxes[:, 2:])]).astype(np.int64)
        row_boxes = boxes
        for rows, columns in regions:
            if columns.start == 0:
                row_boxes = boxes[(boxes[:, 1] < rows.stop) & (boxes[:, 3] > rows.start)]
            _, has_data = self._raster.read_region((rows, columns))
            weeds = np.zeros(has_data.shape, np.uint8)
            for x1, y1, x2, y2 in np.maximum(row_boxes - [columns.start, rows.start] * 2, 0).tolist():
                weeds[y1:y2, x1:x2] = WEED
            weeds[~has_data] = IGNORE
            yield (rows, columns), weeds

    def _compute_cell_boxes(self, rows: NDArray[np.int64], columns: NDArray[np.int64]) -> NDArray[np.float64]:
        """Return the xyxy pixel coordinates of cells, clipped to the raster."""
        cell_height, cell_width = (self._settings.cell_size / size for size in self._raster.georeference.pixel_size)
        boxes = np.column_stack([columns, rows, columns + 1, rows + 1]) * ([cell_width, cell_height] * 2)
        return np.minimum(boxes, [self._raster.width, self._raster.height] * 2)


def _draw_cells(overlay_path: Path, boxes: NDArray[np.float64], directory: Path) -> None:
    """Draw the sprayed cells on the raster's overlay."""
    with Image.open(overlay_path) as image:
        draw = ImageDraw.Draw(image, "RGBA")
        for box in boxes:
            x1, y1, x2, y2 = box.round().tolist()
            outline = CELL_OUTLINE if x2 - x1 >= MIN_OUTLINED_SIZE else None
            draw.rectangle((x1, y1, max(x2 - 1, x1), max(y2 - 1, y1)), CELL_FILL, outline)
        image.save(directory / "prescription.jpg", "JPEG", quality=JPEG_QUALITY)
