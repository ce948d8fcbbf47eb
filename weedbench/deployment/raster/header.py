"""Checks of a TIFF file's header that need no GDAL."""

from pathlib import Path

from weedbench.errors import InvalidFileError
from weedbench.utils.extras import require_extra

TIFF_SUFFIXES = frozenset({".tif", ".tiff"})
TRANSFORM_TAGS = (33550, 34264)  # ModelPixelScale and ModelTransformation
GEOTIFF_TAGS = (*TRANSFORM_TAGS, 33922, 34735)  # with ModelTiepoint and GeoKeyDirectory


def require_geo() -> None:
    """Raise unless the modules of the extra `geo` are installed."""
    require_extra("geo", "a GeoTIFF", "rasterio", "shapefile")


def is_geotiff(path: Path) -> bool:
    """Test whether `path` is a TIFF file with any georeferencing tag. A world file does not count."""
    if path.suffix.lower() not in TIFF_SUFFIXES:
        return False
    import tifffile

    try:
        with tifffile.TiffFile(path) as tiff:
            return any(code in tiff.pages.first.tags for code in GEOTIFF_TAGS)
    except Exception:  # damaged headers raise many types; the image reader reports them
        return False


def check_header(path: Path) -> None:
    """Raise if a GeoTIFF has no geotransform, or is shorter than its header declares."""
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        if not any(code in page.tags for code in TRANSFORM_TAGS):
            raise InvalidFileError(path, "has no geotransform; rectify control points first, as with gdalwarp")
        declared_size = max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False)), default=0)
    if declared_size > (file_size := path.stat().st_size):
        raise InvalidFileError(path, f"the raster is truncated: it has {file_size:,} of {declared_size:,} bytes")


def has_all_tiles(path: Path) -> bool:
    """Test whether every tile of every page was written. GDAL raises no error if the disk fills while it closes."""
    import tifffile

    file_size = path.stat().st_size
    with tifffile.TiffFile(path) as tiff:
        return all(
            0 < byte_count <= file_size - offset
            for page in tiff.pages
            for offset, byte_count in zip(page.dataoffsets, page.databytecounts, strict=True)
        )
