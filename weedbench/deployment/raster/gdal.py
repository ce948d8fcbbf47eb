"""Access to a GeoTIFF through GDAL, which is kept from opening any other file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import rasterio
from rasterio.errors import RasterioError

from weedbench.errors import InvalidFileError

GDAL_OPTIONS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",  # no .ovr, .msk or other sidecar file is read
    "GDAL_PAM_ENABLED": "NO",  # no .aux.xml file is read or written
    "GDAL_GEOREF_SOURCES": "INTERNAL",
    "GDAL_TIFF_INTERNAL_MASK": "YES",
    "GTIFF_IGNORE_READ_ERRORS": "NO",
}


def configure_gdal(**options: Any) -> rasterio.Env:
    """Return a context that applies `GDAL_OPTIONS` and `options`. Each thread that calls GDAL needs its own."""
    return rasterio.Env(**GDAL_OPTIONS, **options)


@contextmanager
def report_read_errors(path: Path) -> Iterator[None]:
    """Configure GDAL, and convert its errors to InvalidFileError."""
    try:
        with configure_gdal():
            yield
    except RasterioError as error:
        raise InvalidFileError(path, f"damaged raster: {error.__cause__ or error}") from error


@contextmanager
def report_write_errors(path: Path, **options: Any) -> Iterator[None]:
    """Configure GDAL, and convert its errors to an OSError that names the file."""
    try:
        with configure_gdal(**options):
            yield
    except RasterioError as error:
        raise OSError(f"cannot write {path}; check the free disk space ({error.__cause__ or error})") from error


@contextmanager
def open_geotiff(path: Path) -> Iterator[rasterio.DatasetReader]:
    """Open a local file with the GTiff driver only."""
    with report_read_errors(path):
        dataset = rasterio.open(path.absolute(), driver="GTiff")  # a relative path could be parsed as a URL
    with dataset:
        # GDAL would open that path, with any driver, as soon as it looks for overviews or a mask.
        if dataset.get_tag_item("OVERVIEW_FILE", "OVERVIEWS"):
            raise InvalidFileError(path, "its metadata item OVERVIEW_FILE refers to another file; remove that item")
        yield dataset
