"""Short signatures by which a checkpoint recognizes its training images, also after re-encoding or resizing.

A signature is a few random projections of the normalized thumbnail, from which the image cannot be reconstructed.
"""

import hashlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from weedbench.data.duplicates import THUMBNAIL_SIZE

PROJECTION_COUNT = 32
QUANTIZATION_SCALE = 8192
MAX_DISTANCE = 0.05  # between thumbnails of unit length: a correlation of 0.999

# Signatures are stored, so the signs come from a hash, which no library version changes.
_SIGN_BYTES = hashlib.shake_128(b"weedbench").digest(PROJECTION_COUNT * THUMBNAIL_SIZE**2)
_PROJECTIONS = np.where(np.frombuffer(_SIGN_BYTES, np.uint8) < 128, 1, -1).reshape(PROJECTION_COUNT, -1)


def compute_signature(thumbnail: str) -> str:
    """Compute the signature of a hexadecimal thumbnail."""
    pixels = np.frombuffer(bytes.fromhex(thumbnail), np.uint8).astype(float)
    pixels -= pixels.mean()
    values = _PROJECTIONS @ pixels / max(float(np.linalg.norm(pixels)), 1e-6) / np.sqrt(PROJECTION_COUNT)
    return np.round(values * QUANTIZATION_SCALE).astype("<i2").tobytes().hex()


def match_signatures(signatures: Sequence[str], references: Sequence[str]) -> list[bool]:
    """Return whether each of `signatures` is close to one of `references`. A uniform thumbnail matches nothing."""
    from scipy.spatial import KDTree

    if not signatures or not references:
        return [False] * len(signatures)
    vectors = _decode_signatures(signatures)
    distances, _ = KDTree(_decode_signatures(references)).query(vectors, distance_upper_bound=MAX_DISTANCE)
    return (np.isfinite(distances) & vectors.any(1)).tolist()


def _decode_signatures(signatures: Sequence[str]) -> NDArray[np.float64]:
    values = np.frombuffer(bytes.fromhex("".join(signatures)), "<i2")
    return values.reshape(-1, PROJECTION_COUNT) / QUANTIZATION_SCALE
