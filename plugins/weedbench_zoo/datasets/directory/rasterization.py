"""Segmentations, and their rasterization to masks."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from weedbench import InvalidFileError, apply_exif_orientation
from weedbench_zoo.datasets.directory.orientation import LabelFrame, Size

# Limits on the sizes that label files declare, since they determine how much memory is allocated.
MAX_SIDE_LENGTH = 2**16
MAX_PIXEL_COUNT = 175_000_000


class Bitmap(NamedTuple):
    """A binary mask of a part of an image."""

    left: int
    top: int
    size: Size
    counts: NDArray[np.int64]  # alternating run lengths of background and foreground, in row-major order

    def decode(self) -> NDArray[np.bool_]:
        check_run_lengths(self.counts.tolist(), self.size)
        is_foreground = np.arange(len(self.counts)) % 2 == 1
        return np.repeat(is_foreground, self.counts).reshape(self.size[::-1])


Segmentation = list[Any] | dict[str, Any] | Bitmap
"""A bitmap; or as in COCO, a list of polygons that each hold x, y, x, y, ..., or a run-length encoded mask."""


def check_size(size: Size) -> None:
    """Raise ValueError unless a mask of `size` may be allocated."""
    width, height = size
    if min(size) < 1 or max(size) > MAX_SIDE_LENGTH or width * height > MAX_PIXEL_COUNT:
        limits = f"1 to {MAX_SIDE_LENGTH} pixels on each side and at most {MAX_PIXEL_COUNT // 10**6} megapixels"
        raise ValueError(f"expected a size of {limits}, not {width}x{height}")


def check_run_lengths(counts: list[int], size: Size) -> None:
    """Raise ValueError unless `counts` cover a mask of `size` exactly."""
    check_size(size)
    width, height = size
    if min(counts, default=0) < 0:
        raise ValueError(f"a run-length count is negative: {min(counts)}")
    if sum(counts) != width * height:
        raise ValueError(f"the run-length counts sum to {sum(counts)}, not to the {width}x{height} pixels of the mask")


def rasterize_mask(regions: list[tuple[int, Segmentation]], frame: LabelFrame, source: str) -> NDArray[np.uint8]:
    """Rasterize (class index, segmentation) pairs to an upright mask, by COCO's rule. Later regions overwrite.

    `source` is the label file, for errors. As a `Path`, any edit of it would invalidate the scan of all its images.
    """
    width, height = frame.size
    mask = np.zeros((height, width), np.uint8, order="F")
    for class_index, segmentation in regions:
        if isinstance(segmentation, Bitmap):
            rows, columns = np.nonzero(segmentation.decode())
            rows += segmentation.top
            columns += segmentation.left
            is_inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
            mask[rows[is_inside], columns[is_inside]] = class_index
            continue
        try:
            mask[_decode_coco_segmentation(segmentation, frame.size)] = class_index
        except ValueError as error:
            raise InvalidFileError(source, f"{error}; export the file again") from error
    return apply_exif_orientation(mask, frame.orientation)


def compute_encoded_box(encoded_mask: dict[str, Any]) -> list[float]:
    """Return the left, top, right and bottom of the foreground of a COCO run-length encoded mask."""
    height, width = encoded_mask["size"]
    return compute_foreground_box(_decode_coco_segmentation(encoded_mask, (width, height)))


def compute_foreground_box(pixels: NDArray[np.bool_], left: int = 0, top: int = 0) -> list[float]:
    """Return the box around the foreground of `pixels`, whose first pixel is at `left` and `top`."""
    if not pixels.any():
        raise ValueError("the mask has no foreground pixels")
    columns = left + np.flatnonzero(pixels.any(0))
    rows = top + np.flatnonzero(pixels.any(1))
    return [float(columns[0]), float(rows[0]), float(columns[-1] + 1), float(rows[-1] + 1)]


def _decode_coco_segmentation(segmentation: list[Any] | dict[str, Any], size: Size) -> NDArray[np.bool_]:
    from faster_coco_eval import mask as coco_mask

    width, height = size
    if isinstance(segmentation, list):
        polygons = [np.ravel(polygon).tolist() for polygon in segmentation]
        encoded = coco_mask.merge(coco_mask.frPyObjects(polygons, height, width))
    elif isinstance(segmentation["counts"], list):
        encoded = coco_mask.frPyObjects(segmentation, height, width)
    else:
        encoded = segmentation
    try:
        return coco_mask.decode(encoded).astype(bool)
    except (ValueError, RuntimeError) as error:
        raise ValueError(f"the run-length counts of a mask do not encode {width}x{height} pixels") from error
