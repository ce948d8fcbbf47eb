"""Checksummed cache files with an entry for each file of a dataset.

The first line is the SHA-256 of the JSON that follows, so reading needs no serialization, unlike `read_checksummed`.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

from weedbench.utils.files import write_atomically


def write_cache_file(path: Path, value: Any) -> None:
    content = json.dumps(value).encode()
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(_compute_checksum(content) + b"\n" + content)


def read_cache_file(path: Path) -> Any:
    """Return None if the file is missing or corrupt."""
    try:
        checksum, _, content = path.read_bytes().partition(b"\n")
    except FileNotFoundError:
        return None
    return json.loads(content) if checksum == _compute_checksum(content) else None


def _compute_checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()
