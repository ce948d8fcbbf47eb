"""Images with any bands, stored in one file or in one file per band."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from weedbench.data.images import read_image, read_stored_bands
from weedbench.data.tiff_bands import read_tiff_layout, write_tiff_bands
from weedbench.errors import InvalidFileError
from weedbench.utils.band_names import RGB_BANDS, format_band_names, normalize_band_name

ImageFiles = Path | Mapping[str, Path]
"""An image's file, or the file of each of its bands by band name."""

COMMON_BANDS = (*RGB_BANDS, "rededge", "nir", "ndvi")
_TOKEN_PATTERN = re.compile(r"red[ _-]edge|[^\W_]+", re.IGNORECASE)


def list_image_files(files: ImageFiles) -> list[Path]:
    return [files] if isinstance(files, Path) else list(files.values())


def read_bands(
    files: ImageFiles,
    bands: Sequence[str] = RGB_BANDS,
    bit_depth: int | None = None,
    file_bands: Sequence[str] | None = None,
) -> NDArray[np.uint8]:
    """Read the named bands of an image as 8 bits, with its EXIF orientation applied.

    Args:
        files: The image's file, or the file of each band by band name.
        bands: The bands to return, in order.
        bit_depth: The number of bits that the values of a 16-bit file use, as for `read_image`.
        file_bands: The names of all bands of a single file that does not name them itself. By default, `bands`.

    Returns:
        An H×W×C array with a channel for each of `bands`.

    Raises:
        InvalidFileError: A file is unreadable, a band is missing, or the bands differ in size.
    """
    if not isinstance(files, Path):
        return _read_band_files(files, bands, bit_depth)
    if tuple(bands) == RGB_BANDS and file_bands is None and not _names_its_bands(files):
        return read_image(files, bit_depth)
    pixels, stored_names = read_stored_bands(files, bit_depth)
    indices = match_bands(files, bands, pixels.shape[2], stored_names, file_bands)
    return pixels.take(indices, axis=2)


def match_bands(
    path: Path,
    bands: Sequence[str],
    band_count: int,
    stored_names: Sequence[str | None],
    file_bands: Sequence[str] | None = None,
) -> list[int]:
    """Return the index of each of `bands` among the `band_count` bands of a file.

    The file's own `stored_names` decide if they include all of `bands`. Otherwise its bands are taken to be
    `file_bands`, or else `bands`, unless a stored name contradicts that. `file_bands` also overrides the tags of a
    color file, which writers add to any three or four bands.
    """
    names = [normalize_band_name(name or "") for name in stored_names]
    declared = list(file_bands or bands)
    fits_declared = len(declared) == band_count and set(bands) <= set(declared)
    overrides_tags = fits_declared and bool(file_bands) and tuple(filter(None, names)) == RGB_BANDS
    if set(bands) <= set(names) and not overrides_tags:
        return [names.index(band) for band in bands]
    known_names = {*COMMON_BANDS, *declared}
    has_conflict = any(stored in known_names - {name} for stored, name in zip(names, declared, strict=False))
    if overrides_tags or (fits_declared and not has_conflict):
        return [declared.index(band) for band in bands]
    actual = f"the bands {format_band_names(names)}" if names and all(names) else f"{band_count} band(s)"
    raise InvalidFileError(
        path,
        f"has {actual}, but the bands {format_band_names(bands)} are needed. If it contains them, name all of its "
        "bands in order with file_bands",
    )


def _names_its_bands(path: Path) -> bool:
    layout = read_tiff_layout(path)
    return layout is not None and layout.band_count > 1 and bool(layout.descriptions)


def _read_band_files(files: Mapping[str, Path], bands: Sequence[str], bit_depth: int | None) -> NDArray[np.uint8]:
    first_path = next(iter(files.values()))
    if missing := [band for band in bands if band not in files]:
        raise InvalidFileError(first_path, f"its image has no file for the band {format_band_names(missing)}")
    planes: list[NDArray[np.uint8]] = []
    for band in bands:
        pixels, _ = read_stored_bands(files[band], bit_depth)
        if pixels.shape[2] > 1 and (pixels != pixels[..., :1]).any():
            raise InvalidFileError(files[band], f"has {pixels.shape[2]} bands, but must hold only the band {band}")
        if planes and pixels.shape[:2] != planes[0].shape:
            sizes = [f"{shape[1]}x{shape[0]}" for shape in (pixels.shape, planes[0].shape)]
            cause = f"size mismatch: {sizes[0]}, but the band {bands[0]} is {sizes[1]}; align the bands first"
            raise InvalidFileError(files[band], cause)
        planes.append(pixels[..., 0])
    return np.dstack(planes)


def group_band_files(paths: Iterable[Path], bands: Sequence[str]) -> dict[Path, ImageFiles]:
    """Group the files that hold one band each of the same image.

    Such paths differ only in a band name, which is a word of the file name (`0001_nir.png`, `0001_R.tif`) or the name
    of the directory (`nir/0001.png`).

    Args:
        paths: Image files.
        bands: The bands that will be read.

    Returns:
        For a group, its files by band name, under their path without the band name. Any other file under its own path.
    """
    images: dict[Path, ImageFiles] = {}
    groups: dict[Path, list[tuple[str, Path]]] = {}
    known_bands = {*COMMON_BANDS, *bands}
    for path in paths:
        if match := _split_band_name(path, known_bands):
            groups.setdefault(match[0], []).append((match[1], path))
        else:
            images[path] = path
    for image_path, members in groups.items():
        files = dict(members)
        # An incomplete group fails when it is read. But plot_b may be a color image, and field_nir a multi-band file.
        may_be_incomplete = tuple(bands) != RGB_BANDS and (len(files) > 1 or len(bands) == 1)
        is_lone_directory = len(members) == 1 and members[0][1].parent != image_path.parent  # it may be the root
        is_ambiguous = len(files) < len(members) or image_path in images or is_lone_directory
        if (files.keys() >= set(bands) or may_be_incomplete) and not is_ambiguous:
            images[image_path] = {band: files[band] for band in bands if band in files} or files
        else:
            images.update({path: path for _, path in members})
    return images


def _split_band_name(path: Path, known_bands: set[str]) -> tuple[Path, str] | None:
    """Return `path` without its last band name, and that name."""
    for match in reversed(list(_TOKEN_PATTERN.finditer(path.stem))):
        if (band := normalize_band_name(match[0])) in known_bands:
            before, after = path.stem[: match.start()], path.stem[match.end() :]
            stem = before[:-1] + after if before else after[1:]
            return path.with_name((stem or "image") + path.suffix), band
    if (band := normalize_band_name(path.parent.name)) in known_bands:
        return path.parent.parent / path.name, band
    return None


def get_image_suffix(bands: Sequence[str]) -> str:
    """Return the suffix of the files that `write_image` writes."""
    return ".png" if tuple(bands) == RGB_BANDS else ".tif"


def write_image(path: Path, pixels: NDArray[np.uint8], bands: Sequence[str]) -> None:
    """Write an image losslessly: RGB as PNG, and other bands as a TIFF file that names them."""
    if tuple(bands) == RGB_BANDS:
        Image.fromarray(pixels).save(path, "PNG", compress_level=1)
    else:
        write_tiff_bands(path, pixels, bands)
