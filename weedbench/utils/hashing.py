"""Digests, and random generators seeded by explicit keys."""

import hashlib
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np


def hash_values(*values: Any) -> str:
    """Return the SHA-256 of JSON-serializable values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def hash_file(path: Path) -> str:
    """Return the SHA-256 of a file, or of the names and contents of a directory's non-hidden entries."""
    if path.is_dir():
        return hash_values({entry.name: hash_file(entry) for entry in path.iterdir() if not entry.name.startswith(".")})
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def create_rng(*values: Any) -> "np.random.Generator":
    """Create a random generator whose seed depends only on `values`."""
    import numpy as np

    return np.random.default_rng(int(hash_values(*values), 16))
