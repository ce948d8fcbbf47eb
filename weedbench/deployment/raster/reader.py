"""Reading of a georeferenced raster by regions, with the pixels that have data."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.windows import Window

from weedbench.data.band_files import ImageFiles, match_bands
from weedbench.data.sample import Pixels
from weedbench.data.tiff_bands import MIN_OPAQUE_FRACTION, MIN_STACK_OPAQUE_FRACTION, is_alpha_band
from weedbench.deployment.raster.filling import BoolArray, BorderFilling
from weedbench.deployment.raster.gdal import configure_gdal, open_geotiff, report_read_errors
from weedbench.deployment.raster.georeference import Georeference
from weedbench.deployment.raster.header import check_header
from weedbench.deployment.raster.windows import TILE_SIZE, Region, get_region_shape, list_regions
from weedbench.errors import InvalidFileError
from weedbench.utils.band_names import RGB_BANDS, format_band_names

MAX_RASTER_PIXELS = 20 * 10**9
MAX_RASTER_SIZE = 500_000  # pixels of width or height
MIN_CACHE_BYTES = 64 * 2**20  # of GDAL's cache of decoded tiles and strips
MAX_STRIP_CACHE_BYTES = 384 * 2**20
SCAN_SIZE = 2048
ALPHA_SAMPLE_POSITIONS = (0.25, 0.5, 0.75)  # fractions of the height and of the width
RETILING_HINT = "convert it to tiles, as with gdal_translate -co TILED=YES -co COMPRESS=DEFLATE -co BIGTIFF=YES"


class RasterFile:
    """The selected bands of one open GeoTIFF, and the pixels that it declares to have no data."""

    def __init__(
        self, path: Path, dataset: rasterio.DatasetReader, bands: Sequence[str], file_bands: Sequence[str] | None
    ) -> None:
        self.path = path
        self.dataset = dataset
        self.georeference = Georeference(dataset.crs, dataset.transform, dataset.height, dataset.width)
        self._check_format()
        names = [
            description or (color.name if color.name in RGB_BANDS and not any(dataset.descriptions) else None)
            for description, color in zip(dataset.descriptions, dataset.colorinterp, strict=True)
        ]
        self._alpha_index = self._find_alpha_index(len(file_bands or bands))
        names = names[:-1] if self._alpha_index else names
        self._indices = [index + 1 for index in match_bands(path, bands, len(names), names, file_bands)]
        flags = dataset.mask_flag_enums[self._indices[0] - 1]
        self._has_mask = MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags

    @property
    def strip_row_bytes(self) -> int:
        """The bytes of one row if the file is in strips, which every window of that row decodes; otherwise 0."""
        is_striped = self.dataset.block_shapes[0][1] == self.dataset.width
        return self.dataset.width * self._get_pixel_bytes() if is_striped else 0

    def read_region(self, region: Region) -> tuple[NDArray[Any], BoolArray]:
        """Return the C×H×W stored values, and whether each pixel has data by the nodata tag, alpha band and mask."""
        window = Window.from_slices(*region)
        with report_read_errors(self.path):
            values = self.dataset.read(self._indices, window=window)
            has_data = np.ones(values.shape[1:], bool)
            if self._alpha_index:
                has_data &= self.dataset.read(self._alpha_index, window=window) > 0
            if self._has_mask:
                has_data &= self.dataset.read_masks(self._indices[0], window=window) > 0
        if (nodata := self.dataset.nodata) is not None and nodata.is_integer():
            has_data &= (values != int(nodata)).any(0)
        return values, has_data

    def _get_pixel_bytes(self) -> int:
        return self.dataset.count * np.dtype(self.dataset.dtypes[0]).itemsize

    def _check_format(self) -> None:
        dataset = self.dataset
        if not dataset.crs:
            cause = "has no CRS, so its position and scale are unknown; assign one, as with gdal_edit -a_srs EPSG:32632"
        elif dataset.height * dataset.width > MAX_RASTER_PIXELS or max(dataset.shape) > MAX_RASTER_SIZE:
            cause = (
                f"has {dataset.width:,} x {dataset.height:,} pixels; the limits are {MAX_RASTER_PIXELS // 10**9} "
                f"gigapixels and {MAX_RASTER_SIZE:,} pixels a side"
            )
        elif dataset.dtypes[0] not in ("uint8", "uint16"):
            cause = (
                f"its {dataset.dtypes[0]} pixels have no fixed range; convert them to the range of the training "
                "images in 8 or 16 unsigned bits, as with gdal_translate -ot UInt16 -scale"
            )
        elif ColorInterp.palette in dataset.colorinterp:
            cause = "has palette indices instead of image bands; convert it, as with gdal_translate -expand rgb"
        elif np.prod(dataset.block_shapes[0]) * self._get_pixel_bytes() > 2 * MIN_CACHE_BYTES:
            cause = f"its strips or tiles are too large to be read by windows; {RETILING_HINT}"
        else:
            return
        raise InvalidFileError(self.path, cause)

    def _find_alpha_index(self, expected_band_count: int) -> int | None:
        """Return the 1-based index of the alpha band. GDAL tags any fourth band as alpha, so its values decide."""
        dataset = self.dataset
        if dataset.count == 1 or dataset.colorinterp[-1] != ColorInterp.alpha:
            return None
        samples = []
        for y, x in product(ALPHA_SAMPLE_POSITIONS, repeat=2):
            window = Window(int(x * dataset.width), int(y * dataset.height), TILE_SIZE, TILE_SIZE)
            samples.append(dataset.read(dataset.count, window=window).ravel())
        expects_data = dataset.count == expected_band_count
        min_opaque_fraction = MIN_STACK_OPAQUE_FRACTION if expects_data else MIN_OPAQUE_FRACTION
        return dataset.count if is_alpha_band(np.concatenate(samples), min_opaque_fraction) else None


class Raster:
    """A GeoTIFF, or one GeoTIFF for each band. Only one thread at a time may read it."""

    def __init__(self, files: list[RasterFile]) -> None:
        self.files = files
        self.path = files[0].path
        self.georeference = files[0].georeference
        self.height = self.georeference.height
        self.width = self.georeference.width
        self.strip_row_bytes = sum(file.strip_row_bytes for file in files)
        self.has_16_bits = files[0].dataset.dtypes[0] == "uint16"
        for file in files[1:]:
            if file.georeference != self.georeference or file.dataset.dtypes[0] != files[0].dataset.dtypes[0]:
                raise InvalidFileError(file.path, f"its size, georeference or bit depth is not that of {self.path}")

    def limit_cache(self, row_count: int) -> rasterio.Env:
        """Return a context in which GDAL's cache holds `row_count` rows of a file in strips, and little else."""
        strip_bytes = row_count * self.strip_row_bytes
        if strip_bytes > MAX_STRIP_CACHE_BYTES:
            raise InvalidFileError(self.path, f"its strips are too wide to be read by windows; {RETILING_HINT}")
        return configure_gdal(GDAL_CACHEMAX=MIN_CACHE_BYTES + strip_bytes)

    def read_region(self, region: Region) -> tuple[NDArray[Any] | None, BoolArray]:
        """Return the C×H×W stored values, or None if all are filling, and whether each pixel has data."""
        is_filling = self._filling.read_region(region)
        if is_filling.all():
            return None, np.zeros(get_region_shape(region), bool)
        values, has_data = self._read_stored(region)
        return values, has_data & ~is_filling

    def convert_to_pixels(self, values: NDArray[Any], has_data: BoolArray, bit_depth: int | None) -> Pixels:
        """Convert stored values to H×W×C uint8. Pixels without data get the mean color of the others."""
        if not has_data.all():
            is_missing = ~has_data
            for plane in values:
                np.copyto(plane, round(plane[has_data].mean()), where=is_missing)
        if self.has_16_bits:
            bit_depth = bit_depth or 16
            if (maximum := int(values.max())) >= 2**bit_depth:
                cause = f"the value {maximum} exceeds bit_depth={bit_depth}; it needs {maximum.bit_length()} bits"
                raise InvalidFileError(self.path, cause)
            values = (values >> (bit_depth - 8)).astype(np.uint8)
        return np.dstack(list(values))

    def read_16_bit_maximum(self) -> int | None:
        """Return the largest value with data, or the first that needs all 16 bits. For 8 bits, return None."""
        if not self.has_16_bits:
            return None
        maximum = 0
        row_count = TILE_SIZE if self.strip_row_bytes else SCAN_SIZE
        with self.limit_cache(row_count):
            for region in list_regions(self.height, self.width, row_count, SCAN_SIZE):
                values, has_data = self._read_stored(region)
                maximum = max(maximum, int((values.max(0) * has_data).max()))
                if maximum >= 2**15:
                    break
        return maximum

    @cached_property
    def _filling(self) -> BorderFilling:
        return BorderFilling(self.height, self.width, self._read_black)

    def _read_black(self, region: Region) -> BoolArray:
        values, has_data = self._read_stored(region)
        return has_data & (values.max(0) == 0)

    def _read_stored(self, region: Region) -> tuple[NDArray[Any], BoolArray]:
        if len(self.files) == 1:
            return self.files[0].read_region(region)
        planes, masks = zip(*(file.read_region(region) for file in self.files), strict=True)
        return np.concatenate(planes), np.all(masks, 0)


@contextmanager
def open_raster(files: ImageFiles, bands: Sequence[str], file_bands: Sequence[str] | None) -> Iterator[Raster]:
    """Open and validate the GeoTIFF that has `bands`, or the GeoTIFF of each of them."""
    sources: list[tuple[Path, Sequence[str], Sequence[str] | None]]
    if isinstance(files, Path):
        sources = [(files, bands, file_bands)]
    elif missing := [band for band in bands if band not in files]:
        cause = f"its raster has no file for the band {format_band_names(missing)}"
        raise InvalidFileError(next(iter(files.values())), cause)
    else:
        sources = [(files[band], [band], None) for band in bands]
    with ExitStack() as stack:
        raster_files = []
        for path, selected_bands, all_bands in sources:
            check_header(path)
            dataset = stack.enter_context(open_geotiff(path))
            with report_read_errors(path):
                raster_files.append(RasterFile(path, dataset, selected_bands, all_bands))
        yield Raster(raster_files)
