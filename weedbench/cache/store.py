"""Stage outputs on disk. An entry is a directory, valid once its manifest lists each file's checksum."""

import json
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from weedbench.utils.files import write_json
from weedbench.utils.hashing import hash_file, hash_values

MANIFEST_FILENAME = "manifest.json"


def get_cache_directory(directory: str | Path | None = None) -> Path:
    """Return `directory`, or else $WEEDBENCH_CACHE, or else the user's cache directory, as an absolute path."""
    return Path(directory or os.environ.get("WEEDBENCH_CACHE") or user_cache_path("weedbench")).expanduser().resolve()


def write_checksummed(path: Path, value: Any) -> None:
    write_json(path, {"value": value, "digest": hash_values(value)})


def read_checksummed(path: Path) -> Any:
    """Return the value that `write_checksummed` stored, or None if the file is missing or corrupt."""
    try:
        stored = json.loads(path.read_bytes())
        return stored["value"] if hash_values(stored["value"]) == stored["digest"] else None
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None


@dataclass(frozen=True)
class CacheEntry:
    directory: Path
    result: dict[str, Any]
    files: dict[str, str]  # SHA-256 by file name
    title: str = ""


def find_entry(directory: Path) -> CacheEntry | None:
    """Return the entry in `directory` if it is complete and its checksums match."""
    manifest = read_checksummed(directory / MANIFEST_FILENAME)
    if manifest is None:
        return None
    files = {directory / name: checksum for name, checksum in manifest["files"].items()}
    is_intact = all(path.is_file() and hash_file(path) == checksum for path, checksum in files.items())
    if not is_intact:
        return None
    with suppress(OSError):  # the cache may be read-only
        os.utime(directory / MANIFEST_FILENAME)  # pruning depends on the time of last use
    return CacheEntry(directory, **manifest)


def is_entry_locked(directory: Path) -> bool:
    """Return whether a call of `get_or_create_entry` holds the lock of the entry in `directory`."""
    try:
        with FileLock(directory.with_suffix(".lock"), blocking=False):
            return False
    except Timeout:
        return True


def get_or_create_entry(
    directory: Path,
    title: str,
    compute: Callable[[Path], dict[str, Any]],
    is_reusable: Callable[[CacheEntry], bool] = bool,
) -> CacheEntry:
    """Return the entry in `directory`, calling `compute(directory)` if needed. An interrupted call's files are kept."""
    directory.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(directory.with_suffix(".lock")):
        if (entry := find_entry(directory)) and is_reusable(entry):
            return entry
        if (directory / MANIFEST_FILENAME).exists():
            shutil.rmtree(directory)
        directory.mkdir(exist_ok=True)
        result = compute(directory)
        manifest: dict[str, Any] = {
            "title": title,
            "result": result,
            "files": {path.name: hash_file(path) for path in directory.glob("[!.]*")},
        }
        write_checksummed(directory / MANIFEST_FILENAME, manifest)
        for temporary_path in directory.glob(".*"):  # removed last, since an interrupted training resumes from them
            temporary_path.unlink()
        return CacheEntry(directory, **manifest)
