"""Multi-band TIFF files, of which Pillow would read only the first bands."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, TiffImagePlugin

from weedbench.errors import InvalidFileError
from weedbench.utils.band_names import RGB_BANDS

GDAL_METADATA_TAG = 42112
GDAL_NODATA_TAG = 42113
MIN_OPAQUE_FRACTION = 0.1  # of the nonzero values of a color image's alpha band
MIN_STACK_OPAQUE_FRACTION = 0.9  # the same where a spectral band is expected, which may be partly saturated
MAX_PADDED_PIXELS = 50_000_000  # a larger file is not decoded to check whether its fourth band is padding
MAX_OVERVIEW_SCALE = 0.75  # a smaller page is a pyramid level or a thumbnail, even if no tag marks it
_DESCRIPTION_PATTERN = re.compile(r'<Item name="DESCRIPTION" sample="(\d+)"[^>]*>([^<]*)<')


@dataclass(frozen=True)
class TiffLayout:
    """What the header of a TIFF file says about its bands."""

    size: tuple[int, int]  # width and height, before the orientation is applied
    orientation: int
    page_indices: list[int]
    band_count: int
    dtype: np.dtype | None
    descriptions: dict[int, str]  # GDAL's band names, by band index
    is_rgb: bool
    is_gray: bool
    has_alpha: bool  # by its tag; GDAL and tifffile tag a near-infrared band as alpha too
    has_no_data_fill: bool  # whether 65535 marks the pixels without data
    is_stack: bool  # whether it has bands other than color and alpha

    @property
    def band_names(self) -> list[str | None]:
        names = self.descriptions or dict(enumerate(RGB_BANDS if self.is_rgb else ()))
        return [names.get(index) for index in range(self.band_count)]


def read_tiff_layout(path: Path) -> TiffLayout | None:
    """Return None for another format, and for a damaged header, which Pillow then reads or reports."""
    try:
        with path.open("rb") as stream:
            is_tiff = stream.read(4) in TiffImagePlugin.PREFIXES
        return _parse_layout(path) if is_tiff else None
    except Exception:  # damaged headers raise many types
        return None


def _parse_layout(path: Path) -> TiffLayout:
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        first, *others = (tiff.pages.get(index).aspage() for index in range(len(tiff.pages)))
        pages = {0: first} | {
            index: page
            for index, page in enumerate(others, 1)
            if not (page.is_reduced or page.is_mask) and page.imagewidth > MAX_OVERVIEW_SCALE * first.imagewidth
        }
        extra_samples = first.extrasamples
        has_unspecified_band = tifffile.EXTRASAMPLE.UNSPECIFIED in extra_samples
        is_rgb = first.photometric == tifffile.PHOTOMETRIC.RGB
        if has_unspecified_band and is_rgb and first.samplesperpixel == 4 and first.size <= 4 * MAX_PADDED_PIXELS:
            # Pillow's RGBX mode pads with a constant band.
            has_unspecified_band = np.ptp(first.asarray().take(3, first.axes.index("S"))) > 0
        is_gray = first.photometric == tifffile.PHOTOMETRIC.MINISBLACK
        band_count = sum(page.samplesperpixel for page in pages.values())
        descriptions = _DESCRIPTION_PATTERN.findall(str(first.tags.valueof(GDAL_METADATA_TAG, "")))
        return TiffLayout(
            size=(first.imagewidth, first.imagelength),
            orientation=int(first.tags.valueof(ExifTags.Base.Orientation, 1)),
            page_indices=list(pages),
            band_count=band_count,
            dtype=first.dtype,
            descriptions={int(index): html.unescape(name) for index, name in descriptions},
            is_rgb=is_rgb,
            is_gray=is_gray,
            has_alpha=bool(extra_samples) and extra_samples[-1] != tifffile.EXTRASAMPLE.UNSPECIFIED,
            has_no_data_fill=first.tags.valueof(GDAL_NODATA_TAG) == "65535",
            is_stack=len(pages) > 1 or band_count > (2 if is_gray else 4) or bool(has_unspecified_band),
        )


def decode_tiff_bands(path: Path, layout: TiffLayout) -> NDArray[np.integer]:
    """Decode every band as an H×W×C array, without applying the orientation."""
    import tifffile

    try:
        with tifffile.TiffFile(path) as tiff:
            pages = [tiff.pages.get(index).aspage() for index in layout.page_indices]
            if len({(page.shape, page.dtype) for page in pages}) > 1:
                raise InvalidFileError(path, "its pages differ in size or bit depth, so they are not one image's bands")
            arrays = [np.moveaxis(page.asarray(), 0, -1) if page.axes == "SYX" else page.asarray() for page in pages]
            return np.dstack(arrays).reshape(*layout.size[::-1], layout.band_count)
    except InvalidFileError:
        raise
    except Exception as error:  # each codec has its own exception type
        raise InvalidFileError(path, f"damaged image: {error}") from error


def write_tiff_bands(path: Path, pixels: NDArray[np.uint8], bands: Sequence[str]) -> None:
    """Write an H×W×C array, with the band names as GDAL stores them."""
    import tifffile

    items = "".join(
        f'<Item name="DESCRIPTION" sample="{index}" role="description">{html.escape(name)}</Item>'
        for index, name in enumerate(bands)
    )
    metadata = f"<GDALMetadata>{items}</GDALMetadata>".encode("ascii", "xmlcharrefreplace")
    tifffile.imwrite(
        path,
        pixels if len(bands) > 1 else pixels[..., 0],
        photometric="minisblack",
        planarconfig="contig" if len(bands) > 1 else None,
        compression="zlib",
        compressionargs={"level": 1},
        predictor=True,
        metadata=None,
        extratags=[(GDAL_METADATA_TAG, "s", 0, metadata, True)],
    )


def is_alpha_band(band: NDArray[np.integer], min_opaque_fraction: float = MIN_OPAQUE_FRACTION) -> bool:
    """Whether a band that is tagged as alpha is opaque often enough not to be image data."""
    return bool(np.count_nonzero(band == band.max()) >= min_opaque_fraction * np.count_nonzero(band))


def create_band_error(path: Path, description: str) -> InvalidFileError:
    return InvalidFileError(
        path,
        f"has {description}, but a color image or a mask is expected. For multispectral images, name the bands in "
        'order with the dataset setting bands, as in bands = ["red", "green", "blue", "nir"], or with '
        "predict --file-bands",
    )
