"""Read every sample once, to compute its digests and class counts and to find its problems."""

import hashlib
import math
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median_high, median_low

import msgspec
import numpy as np
from filelock import FileLock

from weedbench.data.cache_files import read_cache_file, write_cache_file
from weedbench.data.duplicates import encode_thumbnail, find_duplicates
from weedbench.data.metadata import SampleMetadata
from weedbench.data.sample import IGNORE, Deferred, Pixels, Sample
from weedbench.errors import InvalidFileError, Problem, truncate_list
from weedbench.utils.band_names import RGB_BANDS
from weedbench.utils.hashing import hash_values
from weedbench.utils.progress import track_progress

SCAN_REVISION = 3
READER_THREAD_COUNT = 2  # each holds one image in memory


@dataclass(frozen=True)
class DatasetScan:
    metadata: dict[str, SampleMetadata]  # by sample id
    duplicates: list[tuple[str, str]]  # pairs of ids of samples that show the same image
    problems: list[Problem]

    def hash_samples(self, samples: Sequence[Sample], *parts: str) -> str:
        """Hash the ids of `samples` together with the digests of `parts`: "image", "labels" or "twin"."""
        return hash_values([[sample.id, *map(self.metadata[sample.id].get_digest, parts)] for sample in samples])

    def get_median_size(self, samples: Sequence[Sample]) -> tuple[int, int]:
        """Return the most common height and width among the readable images that have the median pixel count."""
        sizes = list(filter(None, (self.metadata[sample.id].size for sample in samples)))
        pixel_counts = [math.prod(size) for size in sizes]
        medians = (median_low(pixel_counts), median_high(pixel_counts))
        return Counter(size for size in sizes if math.prod(size) in medians).most_common(1)[0][0]


@dataclass(frozen=True)
class ScanCache:
    path: Path
    dataset_digest: str  # of the dataset component's fingerprint


class _StoredScan(msgspec.Struct):
    metadata: dict[str, SampleMetadata] = {}  # by sample cache key
    keys_digest: str = ""
    duplicates: list[tuple[str, str]] = []


def scan_samples(
    samples: Sequence[Sample],
    class_count: int,
    aligned_pairs: bool,
    cache: ScanCache | None,
    bands: tuple[str, ...] = RGB_BANDS,
) -> DatasetScan:
    """Scan `samples`. With a `cache`, only the samples whose files have changed are read again."""
    version = hash_values(SCAN_REVISION, class_count, aligned_pairs, bands, cache.dataset_digest if cache else None)
    keys = [hashlib.sha256(f"{version}{_describe_state(sample)}".encode()).hexdigest() for sample in samples]
    stored = _read_stored_scan(cache)
    if stored.keys_digest != hash_values(keys):
        with FileLock(cache.path.with_suffix(".lock")) if cache else nullcontext():  # concurrent runs scan once
            stored = _update_stored_scan(samples, keys, class_count, bands, cache)
    metadata = {sample.id: stored.metadata[key] for sample, key in zip(samples, keys, strict=True)}
    problems = [Problem(*arguments) for entry in metadata.values() for arguments in entry.problems]
    id_counts = Counter(sample.id for sample in samples)
    problems += [Problem(id, "several samples have this id") for id, count in id_counts.items() if count > 1]
    problems += _find_leaks(samples, stored.duplicates)
    return DatasetScan(metadata, stored.duplicates, problems)


def _read_stored_scan(cache: ScanCache | None) -> _StoredScan:
    content = read_cache_file(cache.path) if cache else None
    return msgspec.convert(content or {}, _StoredScan)


def _update_stored_scan(
    samples: Sequence[Sample], keys: list[str], class_count: int, bands: tuple[str, ...], cache: ScanCache | None
) -> _StoredScan:
    """Scan the samples whose cache key in `keys` is not stored, and store the result."""
    stored = _read_stored_scan(cache)
    uncached = {key: sample for key, sample in zip(keys, samples, strict=True) if key not in stored.metadata}
    if uncached:
        with ThreadPoolExecutor(READER_THREAD_COUNT) as pool:
            results = pool.map(partial(_scan_sample, class_count=class_count, bands=bands), uncached.values())
            stored.metadata.update(zip(uncached, track_progress(results, "scan images", len(uncached)), strict=True))
    metadata = {sample.id: stored.metadata[key] for sample, key in zip(samples, keys, strict=True)}
    keys_digest = hash_values(keys)
    if uncached or stored.keys_digest != keys_digest:
        duplicates = find_duplicates(samples, metadata)
        stored = _StoredScan({key: stored.metadata[key] for key in keys}, keys_digest, duplicates)
        if cache:
            write_cache_file(cache.path, msgspec.to_builtins(stored))
    return stored


def _find_leaks(samples: Sequence[Sample], duplicates: list[tuple[str, str]]) -> list[Problem]:
    """Report the groups and duplicates that span several splits."""
    samples_by_id = {sample.id: sample for sample in samples}
    first_by_group: dict[str, Sample] = {}
    leaks = [
        (first_member, sample, f"is in the same group {sample.group!r}")
        for sample in samples
        if (first_member := first_by_group.setdefault(sample.group, sample)).split != sample.split
    ]
    duplicate_pairs = ((samples_by_id[first], samples_by_id[second]) for first, second in duplicates)
    leaks += [(first, second, "is the same image") for first, second in duplicate_pairs if first.split != second.split]
    return [
        Problem(_locate_sample(second), f"leak: in {second.split}, but {_locate_sample(first)} in {first.split} {link}")
        for first, second, link in leaks
    ]


def _scan_sample(sample: Sample, class_count: int, bands: tuple[str, ...]) -> SampleMetadata:
    metadata = SampleMetadata(problems=[])

    def report_problem(cause: str, source: object = None) -> None:
        metadata.problems.append([str(_locate_sample(sample, source)), cause])

    def read_pixels(source: Pixels | Deferred | None, channel_shape: tuple[int, ...]) -> Pixels | None:
        try:
            pixels = source() if isinstance(source, Deferred) else source
        except InvalidFileError as error:
            metadata.problems.append([str(error.problem.file), error.problem.cause, error.problem.line])
            return None
        if pixels is not None and (pixels.dtype != np.uint8 or pixels.ndim < 2 or pixels.shape[2:] != channel_shape):
            expected = ", ".join(["height", "width", *map(str, channel_shape)])
            report_problem(f"expected uint8 of shape ({expected}), not {pixels.dtype} {pixels.shape}")
            return None
        return pixels

    if sample.image_source is None:
        report_problem("orphan: these labels have no image")
    if (image := read_pixels(sample.image_source, (len(bands),))) is not None:
        metadata.size = (image.shape[0], image.shape[1])
        metadata.image_digest = _hash_array(image)
        if bands != RGB_BANDS:  # networks treat bands by name, so the names can change results
            metadata.image_digest = hash_values(metadata.image_digest, bands)[:32]
        metadata.thumbnail = encode_thumbnail(image)
    if (mask := read_pixels(sample.mask_source, ())) is not None:
        if image is not None and mask.shape != image.shape[:2]:
            cause = f"size mismatch: the mask is {_format_size(mask.shape)} and its image {_format_size(image.shape)}"
            if mask.shape == image.shape[1::-1]:
                cause += "; was it drawn before the image's EXIF rotation?"
            report_problem(cause, sample.mask_source)
        value_counts = _count_mask_values(mask)
        metadata.pixel_counts = value_counts[:class_count].tolist()
        unknown_indices = [str(index) for index in np.flatnonzero(value_counts) if class_count <= index != IGNORE]
        if unknown_indices:
            report_problem(f"unknown class index {truncate_list(unknown_indices)}", sample.mask_source)

    labels = [] if sample.labels is None else sample.labels.tolist()
    if sample.label is not None:
        labels.append(sample.label)
    crowd_labels = [] if sample.crowd_labels is None else sample.crowd_labels.tolist()
    if any(not 0 <= label < class_count for label in [*labels, *crowd_labels]):
        report_problem(f"a label is not an index of the {class_count} classes")
    if sample.boxes is not None and not (sample.boxes[:, 2:] > sample.boxes[:, :2]).all():
        report_problem("zero-area box")
    array_digests = [None if array is None else _hash_array(array) for array in (mask, sample.boxes)]
    metadata.labels_digest = hash_values(array_digests, labels)
    if sample.crowd_boxes is not None and len(sample.crowd_boxes):
        metadata.labels_digest = hash_values(metadata.labels_digest, _hash_array(sample.crowd_boxes), crowd_labels)
    metadata.class_indices = sorted({*labels, *np.flatnonzero(metadata.pixel_counts or []).tolist()})

    if sample.twin is not None:
        paired = _scan_sample(sample.twin, class_count, bands)
        metadata.problems += paired.problems
        metadata.paired_digest = hash_values(paired.image_digest, paired.labels_digest)
        if metadata.size and paired.size and paired.size != metadata.size:
            cause = f"size mismatch: {_format_size(paired.size)}, but its sharp image is {_format_size(metadata.size)}"
            metadata.problems.append([str(_locate_sample(sample.twin)), cause])
    return metadata


def _count_mask_values(mask: Pixels) -> np.ndarray:
    """Count each of the 256 values, in chunks because `bincount` copies its input to 64 bits."""
    chunks = np.array_split(mask, 1 + mask.size // 2**22)
    return np.sum([np.bincount(chunk.ravel(), minlength=256) for chunk in chunks], axis=0)


def _describe_state(value: object) -> object:
    """Return a value whose `repr` changes whenever the pixels or labels of `value` may have changed."""
    if isinstance(value, Path):
        try:
            status = value.stat()
        except OSError:  # reading the file reports the cause
            return [str(value), None]
        return [str(value), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    if isinstance(value, Sample):
        parts = [(name, part) for name, part in vars(value).items() if part is not None]
        return [(name, _describe_state(part)) for name, part in parts if name not in ("split", "group")]
    if isinstance(value, Deferred):
        return [getattr(value.read, "__qualname__", value.read), _describe_state(value.arguments)]
    if isinstance(value, dict):
        return {key: _describe_state(part) for key, part in value.items()}
    if isinstance(value, np.ndarray):
        return _hash_array(value)
    return [_describe_state(part) for part in value] if isinstance(value, tuple | list) else value


def _hash_array(array: np.ndarray) -> str:
    checksum = hashlib.sha256(str(array.shape).encode())
    checksum.update(np.ascontiguousarray(array).reshape(-1).data)
    return checksum.hexdigest()[:32]


def _locate_sample(sample: Sample, preferred_source: object = None) -> Path | str:
    """Return the file to name in a problem, or the sample's id if it has no file."""
    sources = (preferred_source, sample.image_source, sample.mask_source)
    return next((source.file for source in sources if isinstance(source, Deferred) and source.file), sample.id)


def _format_size(shape: Sequence[int]) -> str:
    return f"{shape[1]}x{shape[0]}"
