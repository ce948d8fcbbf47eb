"""Portable numeric signatures, and their comparison with stored values."""

import hashlib
import json
import zlib
from dataclasses import dataclass

import numpy as np

PROJECTION_COUNT = 4


@dataclass(frozen=True)
class Approximate:
    """A number or a list of numbers with an absolute tolerance. All other values are compared exactly."""

    value: float | list[float]
    tolerance: float


def create_rng(label):
    """Create a generator seeded by `label`. NumPy keeps the streams of RandomState stable across releases."""
    return np.random.RandomState(zlib.crc32(label.encode()))


def compute_signature(array, *, absolute=0.0, relative=0.0):
    """Compute the mean, the RMS and random projections, each of which an error of RMS e moves by about e.

    The tolerance is `absolute` plus `relative` times the RMS of `array`.
    """
    flat = np.asarray(array, np.float64).ravel()
    rms = float(np.sqrt(np.mean(flat**2)))
    projections = create_rng("projections").standard_normal((PROJECTION_COUNT, flat.size)) @ flat / np.sqrt(flat.size)
    return Approximate([float(flat.mean()), rms, *projections.tolist()], absolute + relative * rms)


def compute_digest(value):
    """Compute a short digest of a JSON value, which must be identical on every platform."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def serialize_value(value):
    """Convert `value` to JSON types, with approximate numbers rounded to 7 significant digits."""
    if isinstance(value, dict):
        return {key: serialize_value(item) for key, item in value.items()}
    if isinstance(value, Approximate):
        return np.vectorize(lambda number: float(f"{number:.7g}"))(value.value).tolist()
    return json.loads(json.dumps(value))


def find_differences(actual, expected, path="values"):
    """List the values in `expected` that `actual` changes or lacks. Additional keys in `actual` are no difference."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        differences = []
        for key in expected:
            if key in actual:
                differences += find_differences(actual[key], expected[key], f"{path}.{key}")
            else:
                differences.append(f"{path}.{key}: missing")
        return differences
    if isinstance(actual, Approximate) and isinstance(expected, float | list):
        is_same_shape = np.shape(actual.value) == np.shape(expected)
        if is_same_shape and np.allclose(actual.value, expected, rtol=1e-6, atol=actual.tolerance):
            return []
    elif serialize_value(actual) == expected:
        return []
    return [f"{path}: expected {expected}, got {serialize_value(actual)}"]


def add_new_keys(actual, expected):
    """Return `expected` with the keys that only `actual` has, such as a new option or score."""
    if not (isinstance(actual, dict) and isinstance(expected, dict)):
        return expected
    return {
        key: add_new_keys(item, expected[key]) if key in expected else serialize_value(item)
        for key, item in actual.items()
    }
