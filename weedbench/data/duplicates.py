"""Find duplicate images: identical, re-encoded, resized, brightness-adjusted, flipped or rotated."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from weedbench.data.metadata import SampleMetadata
from weedbench.data.sample import Pixels, Sample

# Thumbnails select candidate pairs. Their Laplacians at a higher resolution confirm them, since consecutive video
# frames and bare soil are similar as thumbnails.
THUMBNAIL_SIZE = 12
MIN_THUMBNAIL_CORRELATION = 0.98
MAX_CANDIDATE_COUNT = 3
MIN_LAPLACIAN_SIZE = 16
MAX_LAPLACIAN_SIZE = 128
MIN_DOWNSCALE_FACTOR = 4  # JPEG and resampling alter the details that are finer than this many pixels
MIN_LAPLACIAN_DEVIATION = 10  # in gray levels; in a smoother image, compression noise dominates the Laplacian
MIN_LAPLACIAN_CORRELATION = 0.97
MIN_AUGMENTATION_CORRELATION = 0.5  # for files named after one source, which may differ by noise or blur
BATCH_SIZE = 32
ROUNDING_TOLERANCE = 1e-4  # of a correlation in float32


def encode_thumbnail(image: Pixels) -> str | None:
    """Return a grayscale thumbnail in hexadecimal, or None if the image is blank."""
    if (image[0] == image[0, 0]).all() and (image == image[0]).all():  # the first test is a fast path
        return None
    return _resize_to_grayscale(image, THUMBNAIL_SIZE).tobytes().hex()


def parse_source_name(sample_id: str) -> str | None:
    """Return the name of the image from which an exported augmentation was made.

    Args:
        sample_id: A sample's id, or a file name without its extension.

    Returns:
        NAME if the file is named NAME.rf.HASH, as in Roboflow's exports; otherwise None.
    """
    match = re.search(r"([^/]+)\.rf\.[0-9A-Za-z]+[^/]*$", sample_id)
    return match[1] if match else None


def find_duplicates(samples: Sequence[Sample], metadata: Mapping[str, SampleMetadata]) -> list[tuple[str, str]]:
    """Return pairs of sample ids, enough to connect all duplicates of each image. Blank images have no duplicates."""
    duplicates: list[tuple[str, str]] = []
    first_by_digest: dict[str, Sample] = {}
    for sample in samples:
        entry = metadata[sample.id]
        if entry.image_digest and not entry.is_blank:
            if entry.image_digest in first_by_digest:
                duplicates.append((first_by_digest[entry.image_digest].id, sample.id))
            first_by_digest.setdefault(entry.image_digest, sample)
    if first_by_digest:
        duplicates += _find_near_duplicates(list(first_by_digest.values()), metadata)
    return duplicates


def _find_near_duplicates(samples: Sequence[Sample], metadata: Mapping[str, SampleMetadata]) -> list[tuple[str, str]]:
    @lru_cache(maxsize=1024)
    def read_grayscale(index: int) -> Image.Image:
        return Image.fromarray(_resize_to_grayscale(samples[index].image, MAX_LAPLACIAN_SIZE))

    def compute_laplacian(index: int, size: int) -> NDArray[np.float32]:
        gray = np.asarray(read_grayscale(index).convert("F").resize((size, size), Image.Resampling.BILINEAR))
        return 4 * gray[1:-1, 1:-1] - gray[2:, 1:-1] - gray[:-2, 1:-1] - gray[1:-1, 2:] - gray[1:-1, :-2]

    def correlate_laplacians(index: int, other_index: int) -> float:
        """Compare two images at the highest resolution at which both have details."""
        min_side = min(min_sides[index], min_sides[other_index])
        size = min(max(min_side // MIN_DOWNSCALE_FACTOR, MIN_LAPLACIAN_SIZE), MAX_LAPLACIAN_SIZE)
        while True:
            laplacians = np.stack([compute_laplacian(index, size), compute_laplacian(other_index, size)])
            if size < 2 * MIN_LAPLACIAN_SIZE or laplacians.std((1, 2)).min() >= MIN_LAPLACIAN_DEVIATION:
                break
            size //= 2
        first, second = _normalize(laplacians)
        return max((orientation * second).sum() for orientation in _list_orientations(first))

    min_sides = [min(metadata[sample.id].size or (0,)) for sample in samples]
    source_names = [parse_source_name(sample.id) for sample in samples]
    pixels = np.frombuffer(bytes.fromhex("".join(metadata[sample.id].thumbnail or "" for sample in samples)), np.uint8)
    thumbnails = _normalize(pixels.reshape(-1, THUMBNAIL_SIZE, THUMBNAIL_SIZE).astype(np.float32))
    vectors = thumbnails.reshape(len(thumbnails), -1)
    invariants = _compute_invariants(thumbnails)
    duplicates = []
    for start in range(0, len(thumbnails), BATCH_SIZE):
        stop = start + BATCH_SIZE
        upper_bounds = (invariants[start:stop] @ invariants[:stop].T).max(0)
        others = np.flatnonzero(upper_bounds > MIN_THUMBNAIL_CORRELATION - ROUNDING_TOLERANCE)
        oriented_vectors = np.stack(_list_orientations(thumbnails[start:stop])).reshape(8, -1, vectors.shape[1])
        for index, correlations in enumerate((oriented_vectors @ vectors[others].T).max(0), start):
            columns = np.flatnonzero((others < index) & (correlations > MIN_THUMBNAIL_CORRELATION))
            for candidate in others[columns[np.argsort(-correlations[columns])]][:MAX_CANDIDATE_COUNT].tolist():
                has_same_source = source_names[index] is not None and source_names[index] == source_names[candidate]
                threshold = MIN_AUGMENTATION_CORRELATION if has_same_source else MIN_LAPLACIAN_CORRELATION
                if correlate_laplacians(index, candidate) > threshold:
                    duplicates.append((samples[candidate].id, samples[index].id))
    return duplicates


def _compute_invariants(thumbnails: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return vectors whose dot product is at least the correlation of two thumbnails in any of the eight orientations.

    A flip changes only the signs of the DCT coefficients, and a transposition swaps them in pairs.
    """
    from scipy.fft import dctn

    magnitudes = abs(dctn(thumbnails, axes=(1, 2), norm="ortho"))
    swapped = magnitudes.swapaxes(1, 2)
    invariants = np.triu(np.maximum(magnitudes, swapped)) + np.tril(np.minimum(magnitudes, swapped), -1)
    return invariants.reshape(len(thumbnails), -1)


def _resize_to_grayscale(image: Pixels, size: int) -> Pixels:
    gray = image if image.shape[2] == 3 else image.mean(2, np.float32).astype(np.uint8)
    return np.asarray(Image.fromarray(gray).convert("L").resize((size, size), Image.Resampling.BILINEAR))


def _normalize(images: NDArray[np.float32]) -> NDArray[np.float32]:
    """Scale each image to zero mean and unit norm."""
    centered = images - images.mean((-2, -1), keepdims=True)
    return centered / np.maximum(np.linalg.norm(centered, axis=(-2, -1), keepdims=True), 1e-6)


def _list_orientations(images: NDArray[np.float32]) -> list[NDArray[np.float32]]:
    """Return the eight flips and rotations of square images."""
    return [np.rot90(flipped, count, (-2, -1)) for flipped in (images, images[..., ::-1]) for count in range(4)]
