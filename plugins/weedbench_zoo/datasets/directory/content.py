"""Classification of image files by their pixels: masks have few values in flat regions, and camera images have many."""

import heapq
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from weedbench import InvalidFileError, read_header
from weedbench_zoo.datasets.directory.naming import Role

MAX_INSPECTED_FILES = 3
THUMBNAIL_SIZE = 256
MAX_VALUES_PER_MASK = 64
MIN_FLAT_FRACTION = 0.5  # of a mask's pixels, which equal their left neighbor
DOMINANT_VALUE_COUNT = 16
MAX_JPEG_ERROR = 32
MIN_UNIFORM_FRACTION = 0.15  # of a mask's foreground pixels, which have one value
SCENE_GRID_SIZE = (16, 16)  # coarse enough to be independent of blur
MIN_SCENE_CORRELATION = 0.95
READ_ERRORS = (InvalidFileError, OSError, SyntaxError, ValueError)


def detect_role(paths: Iterable[Path]) -> Role | None:
    """Return MASK or IMAGE for files of one kind, or None if they are blank, unreadable or inconclusive."""
    largest_files = heapq.nlargest(MAX_INSPECTED_FILES, paths, key=_get_file_size)
    return next(filter(None, map(_detect_file_role, largest_files)), None)


def _get_file_size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0


def is_jpeg(path: Path) -> bool:
    return path.suffix.lower() in (".jpg", ".jpeg", ".jpe")


def show_same_scene(first_path: Path, second_path: Path) -> bool:
    """Check whether two files have the same size and correlated pixels, as an image and its blurred version do."""
    try:
        thumbnails = [_read_thumbnail(path).mean(2, dtype=np.float32) for path in (first_path, second_path)]
    except READ_ERRORS:
        return False
    first, second = (np.array(Image.fromarray(pixels).resize(SCENE_GRID_SIZE)).ravel() for pixels in thumbnails)
    if thumbnails[0].shape != thumbnails[1].shape or not (first.std() and second.std()):
        return False
    return bool(np.corrcoef(first, second)[0, 1] > MIN_SCENE_CORRELATION)


def _detect_file_role(path: Path) -> Role | None:
    try:
        pixels = _read_thumbnail(path)
    except READ_ERRORS:
        return None  # the dataset scan reports unreadable files
    packed = pixels @ 256 ** np.arange(pixels.shape[2])
    _, first_indices, counts = np.unique(packed, return_index=True, return_counts=True)
    if np.sort(counts)[-DOMINANT_VALUE_COUNT:].sum() < packed.size / 2:
        return Role.IMAGE
    if len(counts) == 1 or (packed[:, 1:] == packed[:, :-1]).sum() < MIN_FLAT_FRACTION * packed.size:
        return None
    if len(counts) <= MAX_VALUES_PER_MASK and not is_jpeg(path):
        return Role.MASK
    # With compression or antialiasing, a mask differs from a plant on a plain background by its uniform foreground.
    colors = pixels.reshape(packed.size, -1)[first_indices]
    foreground_counts = counts[abs(colors - colors[counts.argmax()]).max(1) > MAX_JPEG_ERROR]
    is_uniform = foreground_counts.max(initial=0) > MIN_UNIFORM_FRACTION * foreground_counts.sum()
    return Role.MASK if is_uniform else None


def _read_thumbnail(path: Path) -> NDArray[np.int64]:
    """Read subsampled pixel values, without interpolation, as an H×W×C array."""
    size, _ = read_header(path)
    if Image.MAX_IMAGE_PIXELS and size[0] * size[1] > Image.MAX_IMAGE_PIXELS:
        raise ValueError(f"{path} is too large to inspect")
    if path.suffix.lower() in (".tif", ".tiff"):
        import tifffile

        with tifffile.TiffFile(path) as tiff:
            if tiff.pages.first.samplesperpixel > 4:  # Pillow would log an error
                raise ValueError(f"{path} has more bands than a color image")
    with Image.open(path) as image:
        image.thumbnail((THUMBNAIL_SIZE, THUMBNAIL_SIZE), Image.Resampling.NEAREST, reducing_gap=None)
        return np.atleast_3d(np.asarray(image)).astype(np.int64)[..., :3]
