"""Find the number of bits that a dataset's 16-bit files use, so that all of its images are read at one scale."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from PIL import TiffImagePlugin

from weedbench.data.band_files import ImageFiles, list_image_files, read_bands
from weedbench.data.cache_files import read_cache_file, write_cache_file
from weedbench.data.dataset import Dataset
from weedbench.data.images import read_16_bit_maximum, read_image
from weedbench.data.sample import Deferred, Sample
from weedbench.errors import InvalidFileError, WeedbenchError
from weedbench.utils.band_names import RGB_BANDS
from weedbench.utils.hashing import hash_values
from weedbench.utils.progress import track_progress

BIT_DEPTHS = (8, 10, 12, 14, 16)
JPEG_SIGNATURE = b"\xff\xd8\xff"
TIFF_SIGNATURES = (b"II*\0", b"MM\0*")  # without BigTIFF, whose header is longer
TIFF_HEADER_SIZE = 8

_Maxima = dict[str, tuple[str, int | None]]  # the file state and the largest value (None in 8-bit files), by path


def detect_bit_depth(paths: Iterable[Path]) -> int | None:
    """Detect the number of bits that the values of 16-bit image files use.

    Args:
        paths: The image files. Unreadable files are skipped, and 8-bit files are not decoded.

    Returns:
        The smallest of 8, 10, 12, 14 and 16 that holds every value, or None if no file has 16 bits.
    """
    return _detect_with_maxima(paths, {})


def apply_bit_depth(dataset: Dataset, cache: Path | None) -> None:
    """Detect `dataset.bit_depth` unless it is declared, and make the samples read the dataset's bands with it.

    The scan reports unreadable files, and values that exceed a declared depth.
    """
    files_by_sample = _get_image_files(dataset)
    if dataset.bit_depth is None:
        paths = [path for files in files_by_sample.values() for path in list_image_files(files)]
        dataset.is_bit_depth_detected = True
        dataset.bit_depth = _detect_with_cache(paths, cache, dataset.name) if cache else detect_bit_depth(paths)
    elif not isinstance(dataset.bit_depth, int) or not 8 <= dataset.bit_depth <= 16:
        raise WeedbenchError(f"{dataset.name}: bit_depth must be an integer from 8 to 16, got {dataset.bit_depth!r}")
    is_rgb = dataset.bands == RGB_BANDS and dataset.file_bands is None
    for sample, files in files_by_sample.items():
        if not (is_rgb and isinstance(files, Path)):
            file_bands = dataset.file_bands or dataset.bands
            sample.image_source = Deferred(read_bands, files, dataset.bands, dataset.bit_depth, file_bands)
        elif dataset.bit_depth not in (None, 16):
            sample.image_source = Deferred(read_image, files, dataset.bit_depth)
    if not is_rgb and any(isinstance(files, Path) for files in files_by_sample.values()):
        dataset.file_bands = dataset.file_bands or dataset.bands


def _get_image_files(dataset: Dataset) -> dict[Sample, ImageFiles]:
    """Return the files of each sample and paired sample whose image was given as files."""
    return {
        sample: source.arguments[0]
        for sample in dataset.list_samples_and_pairs()
        if isinstance(source := sample.image_source, Deferred)
        and source.read in (read_image, read_bands)
        and len(source.arguments) == 1
    }


def _detect_with_cache(paths: Iterable[Path], cache: Path, dataset_name: str) -> int | None:
    cache_file = cache / "survey" / f"{hash_values('maxima', dataset_name)[:32]}.json"
    stored = read_cache_file(cache_file) or {}
    maxima = dict(stored)
    bit_depth = _detect_with_maxima(paths, maxima)
    if maxima != stored:
        write_cache_file(cache_file, maxima)
    return bit_depth


def _detect_with_maxima(paths: Iterable[Path], maxima: _Maxima) -> int | None:
    """Detect the bit depth, reading only the files whose entry in `maxima` is missing or stale, and update it."""
    maximum = -1
    stale_files = []
    for path in paths:
        try:
            status = path.stat()
        except OSError:
            continue
        state = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        key = str(path.absolute())
        if key not in maxima or maxima[key][0] != state:
            stale_files.append((path, key, state))
        elif (file_maximum := maxima[key][1]) is not None:
            maximum = max(maximum, file_maximum)
    for path, key, state in track_progress(stale_files, "detect bit depth"):
        if maximum >= 2 ** BIT_DEPTHS[-2]:  # no file can raise the depth further
            break
        with suppress(InvalidFileError, OSError):
            maxima[key] = (state, read_16_bit_maximum(path) if _may_have_16_bits(path) else None)
            if (file_maximum := maxima[key][1]) is not None:
                maximum = max(maximum, file_maximum)
    return next(depth for depth in BIT_DEPTHS if maximum < 2**depth) if maximum >= 0 else None


def _may_have_16_bits(path: Path) -> bool:
    """Rule out JPEG and 8-bit TIFF files, several times faster than opening them as images."""
    with path.open("rb") as stream, suppress(Exception):  # damaged headers raise many types
        header = stream.read(TIFF_HEADER_SIZE)
        if not header.startswith(TIFF_SIGNATURES):
            return not header.startswith(JPEG_SIGNATURE)
        tags = TiffImagePlugin.ImageFileDirectory_v2(header)
        stream.seek(tags.next)
        tags.load(stream)
        return max(tags[TiffImagePlugin.BITSPERSAMPLE]) > 8
    return True
