"""An output GeoTIFF that is written block by block, and can be continued after a kill."""

import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import Resampling
from rasterio.windows import Window

from weedbench.data.sample import IGNORE, Pixels
from weedbench.deployment.raster.filling import BoolArray
from weedbench.deployment.raster.gdal import report_write_errors
from weedbench.deployment.raster.header import has_all_tiles
from weedbench.deployment.raster.reader import Raster
from weedbench.deployment.raster.windows import TILE_SIZE, Region
from weedbench.errors import WeedbenchError
from weedbench.utils.band_names import RGB_BANDS
from weedbench.visualization.drawing import get_class_colors


class LayerFile:
    """Named uint8 bands, with an internal mask of the pixels that have data.

    GDAL appends each tile and updates only the tile index, so a kill cannot damage the tiles before the last flush.
    """

    def __init__(self, path: Path, names: Sequence[str]) -> None:
        self.path = path
        self.names = names
        self._dataset: rasterio.io.DatasetWriter | None = None

    def create_file(self, raster: Raster, tile_shape: tuple[int, int]) -> None:
        """Create the file without tiles, with the size and georeference of `raster`."""
        source = raster.files[0].dataset
        profile = {"height": source.height, "width": source.width, "crs": source.crs, "transform": source.transform}
        layout = {"tiled": True, "blockysize": tile_shape[0], "blockxsize": tile_shape[1], "bigtiff": "IF_SAFER"}
        options = profile | layout | self._get_creation_options()
        self.path.unlink(missing_ok=True)
        with (
            report_write_errors(self.path),
            rasterio.open(self.path, "w", "GTiff", dtype="uint8", sparse_ok=True, **options) as file,
        ):
            file.update_tags(AREA_OR_POINT=source.tags().get("AREA_OR_POINT", "Area"))
            self._write_metadata(file)

    def write_block(self, block: Region, planes: Pixels, has_data: BoolArray) -> None:
        """Write C×H×W `planes`, or one plane for every band, to a region of whole tiles."""
        with report_write_errors(self.path):
            if self._dataset is None:
                self._dataset = rasterio.open(self.path, "r+", "GTiff")
            self._write_planes(self._dataset, Window.from_slices(*block), planes, has_data)

    def flush_file(self) -> None:
        """Close the file, and wait until it is on the disk. The next block reopens it."""
        if self._dataset is not None:
            with report_write_errors(self.path):
                self._dataset.close()
            self._dataset = None
            with self.path.open("r+b") as file:
                os.fsync(file.fileno())

    def write_final_copy(self, path: Path) -> None:
        """Copy the file and add overviews, which a kill could leave unreadable."""
        shutil.copyfile(self.path, path)
        with report_write_errors(path, ZLEVEL_OVERVIEW=1), rasterio.open(path, "r+", "GTiff") as file:
            level_count = max(((max(file.shape) - 1) // TILE_SIZE).bit_length(), 1)
            file.build_overviews([2**level for level in range(1, level_count + 1)], Resampling.nearest)
        if not has_all_tiles(path):
            raise WeedbenchError(f"GDAL did not write every tile of {path.name}; check the free disk space")

    def _get_creation_options(self) -> dict[str, Any]:
        photometric = "RGB" if tuple(self.names) == RGB_BANDS else "MINISBLACK"
        return {"count": len(self.names), "photometric": photometric, "compress": "deflate", "predictor": 2}

    def _write_metadata(self, dataset: rasterio.io.DatasetWriter) -> None:
        dataset.descriptions = self.names
        dataset.write_mask(np.zeros((1, 1), bool), Window(0, 0, 1, 1))  # creates the mask

    def _write_planes(self, dataset: Any, window: Window, planes: Pixels, has_data: BoolArray) -> None:
        dataset.write(np.broadcast_to(planes * has_data, (dataset.count, *has_data.shape)), window=window)
        dataset.write_mask(has_data, window)


class MaskFile(LayerFile):
    """One band of indices into the class `names`, with a palette. `IGNORE` marks the pixels without data."""

    def _get_creation_options(self) -> dict[str, Any]:
        return {"count": 1, "nodata": IGNORE, "compress": "packbits"}  # a third of the time of deflate

    def _write_metadata(self, dataset: rasterio.io.DatasetWriter) -> None:
        dataset.write_colormap(1, dict(enumerate(get_class_colors(self.names)[: IGNORE + 1].tolist())))
        dataset.update_tags(WEEDBENCH_CLASSES=json.dumps(list(self.names)))

    def _write_planes(self, dataset: Any, window: Window, planes: Pixels, has_data: BoolArray) -> None:
        dataset.write(planes if has_data.all() else np.where(has_data, planes, np.uint8(IGNORE)), window=window)
