"""Read image files. Each is oriented by its own EXIF tag."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, TiffImagePlugin, UnidentifiedImageError

from weedbench.data.pixel_range import compute_maximum, reduce_to_8_bits
from weedbench.data.tiff_bands import (
    GDAL_NODATA_TAG,
    MIN_STACK_OPAQUE_FRACTION,
    TiffLayout,
    create_band_error,
    decode_tiff_bands,
    is_alpha_band,
    read_tiff_layout,
)
from weedbench.errors import InvalidFileError
from weedbench.utils.band_names import RGB_BANDS

MAX_PIXELS = 175_000_000  # just below the size at which Pillow rejects a file
MAX_VALUE_COUNT = 1_000_000_000  # in all bands of one file
SIZE_LIMIT_MESSAGE = f"larger than the limit of {MAX_PIXELS // 10**6} megapixels; split it into tiles"
_TRANSPOSE_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@contextmanager
def _ignore_size_warning() -> Iterator[None]:
    """Ignore Pillow's warning about images of over 89 megapixels, which real cameras produce.

    `warnings.catch_warnings` restores a snapshot of all filters, which is not thread-safe. Here each call inserts and
    removes one entry, and both list operations are atomic.
    """
    filters: Any = warnings.filters
    entry = ("ignore", None, Image.DecompressionBombWarning, None, 0)
    filters.insert(0, entry)
    try:
        yield
    finally:
        with suppress(ValueError):  # the filters were reset meanwhile
            filters.remove(entry)


@contextmanager
def open_image(path: Path) -> Iterator[ImageFile.ImageFile]:
    """Open a file without applying its orientation. Read errors, also in the block, become InvalidFileError."""
    if (layout := read_tiff_layout(path)) and layout.is_stack:
        raise create_band_error(path, f"{layout.band_count} bands")
    try:
        with (
            _ignore_size_warning(),
            path.open("rb") as stream,  # given a path, Pillow 11.0 memory-maps a rotated TIFF with the wrong shape
            Image.open(stream, formats=("JPEG", "PNG", "TIFF", "BMP", "WEBP")) as image,
        ):
            if image.width * image.height > MAX_PIXELS:
                raise InvalidFileError(path, SIZE_LIMIT_MESSAGE)
            yield image
    except Image.DecompressionBombError as error:
        raise InvalidFileError(path, SIZE_LIMIT_MESSAGE) from error
    except UnidentifiedImageError as error:
        raise InvalidFileError(path, "not a readable JPEG, PNG, TIFF, BMP or WebP image") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise InvalidFileError(path, getattr(error, "strerror", None) or f"damaged image: {error}") from error


def _read_orientation(image: Image.Image) -> int:
    """Read the EXIF orientation from the header only; the PNG override of `getexif` would decode every pixel."""
    tag = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    return int(tag) if tag in _TRANSPOSE_BY_ORIENTATION else 1


def orient_image(image: Image.Image) -> Image.Image:
    orientation = 1 if image.format == "TIFF" else _read_orientation(image)  # Pillow orients a TIFF itself
    return image.transpose(_TRANSPOSE_BY_ORIENTATION[orientation]) if orientation > 1 else image


def read_header(path: Path) -> tuple[tuple[int, int], int]:
    """Read an image's size and orientation without decoding its pixels.

    Args:
        path: The image file.

    Returns:
        The width and height after the EXIF orientation is applied, and that orientation (1 to 8).

    Raises:
        InvalidFileError: The file is unreadable or too large.
    """
    if (layout := read_tiff_layout(path)) and layout.is_stack:
        orientation = _get_stack_orientation(layout)
        return (layout.size[::-1] if orientation > 4 else layout.size), orientation
    with open_image(path) as image:
        orientation = _read_orientation(image)
        is_transposed = orientation > 4 and image.format != "TIFF"
        size = (image.height, image.width) if is_transposed else image.size
        return size, orientation


def apply_exif_orientation(pixels: NDArray[np.uint8], orientation: int) -> NDArray[np.uint8]:
    """Flip or rotate an array as an EXIF orientation prescribes.

    Args:
        pixels: An image or mask in the layout in which the image file stores its pixels.
        orientation: The EXIF orientation, from 1 to 8.

    Returns:
        The oriented, contiguous array.
    """
    if orientation > 1:
        return np.array(Image.fromarray(pixels).transpose(_TRANSPOSE_BY_ORIENTATION[orientation]))
    return np.ascontiguousarray(pixels)


def read_image(path: Path, bit_depth: int | None = None) -> NDArray[np.uint8]:
    """Read an image as 8-bit RGB, with its EXIF orientation applied.

    Args:
        path: A JPEG, PNG, TIFF, BMP or WebP file.
        bit_depth: The number of bits, from 8 to 16, that the values of a 16-bit file use. The highest 8 of them are
            kept. None means 16. It has no effect on 8-bit files.

    Returns:
        An H×W×3 array. Alpha is dropped.

    Raises:
        InvalidFileError: The file is unreadable or too large, or has 32-bit pixels, bands other than color and alpha,
            or a value that exceeds `bit_depth`.
    """
    pixels = _read_gray_or_rgb(path, bit_depth)
    return pixels if pixels.shape[2] == 3 else np.dstack([pixels[..., 0]] * 3)


def read_stored_bands(path: Path, bit_depth: int | None) -> tuple[NDArray[np.uint8], Sequence[str | None]]:
    """Read every band except alpha as an oriented H×W×C array, and the name that the file gives each."""
    layout = read_tiff_layout(path)
    if layout is None or not (layout.is_stack or layout.is_rgb or layout.is_gray):
        pixels = _read_gray_or_rgb(path, bit_depth)
        return pixels, RGB_BANDS if pixels.shape[2] == 3 else [None]
    values, alpha = _decode_stack(path, layout)
    if values.dtype != np.uint8:
        values = reduce_to_8_bits(path, values, bit_depth or 16, alpha, layout.has_no_data_fill)
    return values.astype(np.uint8, copy=False), layout.band_names[: values.shape[2]]


def read_16_bit_maximum(path: Path) -> int | None:
    """Return the largest value of a 16-bit file, except alpha. For any other file return None, without decoding it."""
    if (layout := read_tiff_layout(path)) and layout.is_stack:
        is_16_bit = layout.dtype == np.uint16
        return compute_maximum(*_decode_stack(path, layout), layout.has_no_data_fill) if is_16_bit else None
    with open_image(path) as file:
        if not has_16_bits(file):
            return None
        values = _decode_16_bits(path, file)
        if file.format == "TIFF" and values.shape[2] == 4 and not is_alpha_band(values[..., 3]):
            return compute_maximum(values, None, _has_no_data_fill(file))
        return compute_maximum(*_split_alpha(values), _has_no_data_fill(file))


def _read_gray_or_rgb(path: Path, bit_depth: int | None) -> NDArray[np.uint8]:
    """Read an oriented H×W×1 or H×W×3 array."""
    with open_image(path) as file:
        if file.mode in ("F", "I"):
            raise InvalidFileError(path, "32-bit pixels have no fixed range; save the image with 8 or 16 bits")
        if has_16_bits(file):
            return _read_16_bit_image(path, file, bit_depth or 16)
        if file.format == "TIFF" and file.mode == "RGBA":
            _check_alpha_band(path, np.asarray(file.getchannel("A")))
        if file.format == "PNG" and file.mode == "RGB" and (pixels := _decode_plain_png(path, file)) is not None:
            return apply_exif_orientation(pixels, _read_orientation(file))
        return np.atleast_3d(np.array(orient_image(file).convert("L" if file.mode in ("1", "L", "LA") else "RGB")))


def _decode_plain_png(path: Path, file: ImageFile.ImageFile) -> NDArray[np.uint8] | None:
    """Decode an 8-bit RGB file with libpng, which is faster than Pillow. Return None to leave the file to Pillow."""
    import imagecodecs

    # imagecodecs logs a warning for each interlaced file and for many color profiles.
    if not file.info.keys().isdisjoint(("interlace", "icc_profile", "transparency")):
        return None
    try:
        return imagecodecs.png_decode(path.read_bytes())
    except imagecodecs.PngError:  # libpng is stricter than Pillow
        return None


def _check_alpha_band(path: Path, alpha: NDArray[np.integer]) -> None:
    if not is_alpha_band(alpha):
        raise create_band_error(path, "4 bands, of which the last is tagged as alpha but holds image data")


def _get_stack_orientation(layout: TiffLayout) -> int:
    return layout.orientation if layout.orientation in _TRANSPOSE_BY_ORIENTATION else 1


def _orient_bands(values: NDArray[Any], orientation: int) -> NDArray[Any]:
    if orientation == 1:
        return values
    return np.dstack([apply_exif_orientation(band, orientation) for band in np.moveaxis(values, -1, 0)])


def _decode_stack(path: Path, layout: TiffLayout) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """Decode a TIFF file as its oriented H×W×C values and its H×W alpha band, if it has one."""
    pixel_count = math.prod(layout.size)
    if pixel_count > MAX_PIXELS:
        raise InvalidFileError(path, SIZE_LIMIT_MESSAGE)
    if pixel_count * layout.band_count > MAX_VALUE_COUNT:
        raise InvalidFileError(path, f"has over {MAX_VALUE_COUNT:,} values in all its bands; split it into tiles")
    if layout.dtype not in (np.uint8, np.uint16):
        raise InvalidFileError(path, f"{layout.dtype} pixels have no fixed range; save the image as uint8 or uint16")
    values = _orient_bands(decode_tiff_bands(path, layout), _get_stack_orientation(layout))
    last_band = values[..., -1]
    is_opaque = layout.has_alpha and last_band.max() in (255, 65535)
    if is_opaque and is_alpha_band(last_band, MIN_STACK_OPAQUE_FRACTION):
        return values[..., :-1], last_band
    return values, None


def has_16_bits(file: ImageFile.ImageFile) -> bool:
    """Check the header of a gray or RGB file that is not yet decoded."""
    if file.mode not in ("RGB", "RGBA"):
        return file.mode.startswith("I;16")
    if isinstance(file, TiffImagePlugin.TiffImageFile):
        return 16 in file.tag_v2[TiffImagePlugin.BITSPERSAMPLE]
    return file.format == "PNG" and ";16" in str(file.tile[:1])


def _decode_16_bits(path: Path, file: ImageFile.ImageFile) -> NDArray[np.uint16]:
    """Decode a 16-bit file as an oriented H×W×C array: gray or RGB, then any alpha."""
    if file.mode.startswith("I;16"):
        return np.asarray(orient_image(file))[..., None]
    import imagecodecs  # Pillow drops the low byte of multichannel files
    import tifffile

    try:
        if file.format == "PNG":
            values = imagecodecs.png_decode(path.read_bytes())
        else:
            with tifffile.TiffFile(path) as tiff:
                values = np.moveaxis(tiff.pages.first.asarray(), tiff.pages.first.axes.index("S"), -1)
    except Exception as error:  # each codec has its own exception type
        raise InvalidFileError(path, f"damaged image: {error}") from error
    return _orient_bands(values, _read_orientation(file))


def _split_alpha(values: NDArray[np.uint16]) -> tuple[NDArray[np.uint16], NDArray[np.uint16] | None]:
    return (values[..., :-1], values[..., -1]) if values.shape[2] in (2, 4) else (values, None)


def _has_no_data_fill(file: ImageFile.ImageFile) -> bool:
    return isinstance(file, TiffImagePlugin.TiffImageFile) and file.tag_v2.get(GDAL_NODATA_TAG) == "65535"


def _read_16_bit_image(path: Path, file: ImageFile.ImageFile, bit_depth: int) -> NDArray[np.uint8]:
    values = _decode_16_bits(path, file)
    if isinstance(file, TiffImagePlugin.TiffImageFile) and file.mode == "RGBA":
        _check_alpha_band(path, values[..., 3])
    colors, alpha = _split_alpha(values)
    pixels = reduce_to_8_bits(path, colors, bit_depth, alpha, _has_no_data_fill(file))
    if isinstance(file, TiffImagePlugin.TiffImageFile) and file.tag_v2.get(TiffImagePlugin.EXTRASAMPLES) == (1,):
        opacity = values[..., 3] >> max(int(values[..., 3].max()).bit_length() - 8, 0)
        premultiplied = np.dstack([pixels, opacity.astype(np.uint8)])
        return np.array(
            Image.frombytes("RGBA", pixels.shape[1::-1], premultiplied.tobytes(), "raw", "RGBa").convert("RGB")
        )
    return pixels
