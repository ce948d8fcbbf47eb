"""List and prune cache entries. Only directories that weedbench created are removed."""

import logging
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from weedbench.cache.store import MANIFEST_FILENAME, read_checksummed, write_checksummed
from weedbench.utils.hashing import hash_file

logger = logging.getLogger(__name__)

ENTRY_GLOB = "[0-9a-f]" * 32
WEIGHT_STAGES = ("train", "int8")  # their files are results, and are pruned only if a copy exists


def register_copy(cache: Path, sha256: str, path: Path) -> None:
    """Note that the cached file with this checksum has a permanent copy at `path`."""
    index_path = cache / "copies" / f"{sha256}.json"
    if read_checksummed(index_path) != str(path.resolve()):
        write_checksummed(index_path, str(path.resolve()))


def _holds_only_copy_of_weights(cache: Path, directory: Path) -> bool:
    manifest = read_checksummed(directory / MANIFEST_FILENAME)
    if directory.parent.name not in WEIGHT_STAGES or manifest is None:
        return False
    copies = {sha256: read_checksummed(cache / "copies" / f"{sha256}.json") for sha256 in manifest["files"].values()}
    return not all(path and Path(path).is_file() and hash_file(Path(path)) == sha256 for sha256, path in copies.items())


def _iter_entry_directories(cache: Path) -> Iterator[Path]:
    """Yield the entry directories. A lock file or a manifest distinguishes each from a user's directory."""
    for directory in sorted(cache.glob(f"*/{ENTRY_GLOB}")):
        # Some versions of filelock delete the lock file on release.
        has_lock = directory.with_suffix(".lock").exists()
        if directory.is_dir() and (has_lock or read_checksummed(directory / MANIFEST_FILENAME)):
            yield directory


def _describe_entry(directory: Path) -> dict[str, Any]:
    manifest = read_checksummed(directory / MANIFEST_FILENAME)
    file_stats = [path.stat() for path in directory.iterdir()]
    return {
        "stage": directory.parent.name,
        "what": manifest.get("title", "") if manifest else "unfinished or damaged",
        "mib": round(sum(stat.st_size for stat in file_stats) / 2**20, 1),
        "idle_days": round((time.time() - max((stat.st_mtime for stat in file_stats), default=0)) / 86400, 1),
        "folder": str(directory),
    }


def list_entries(cache: Path) -> list[dict[str, Any]]:
    return [_describe_entry(directory) for directory in _iter_entry_directories(cache)]


def prune_entries(cache: Path, idle_days: float, stages: tuple[str, ...]) -> list[dict[str, Any]]:
    """Remove and return the unlocked entries of `stages` (or of all stages) unused for at least `idle_days`."""
    removed_entries = []
    kept_count = 0
    for directory in _iter_entry_directories(cache):
        try:
            with FileLock(directory.with_suffix(".lock"), blocking=False):
                entry = _describe_entry(directory)
                if entry["idle_days"] < idle_days or (stages and entry["stage"] not in stages):
                    continue
                if _holds_only_copy_of_weights(cache, directory):
                    kept_count += 1
                else:
                    shutil.rmtree(directory)
                    removed_entries.append(entry)
        except Timeout:
            continue
    if kept_count:
        logger.info("Entries kept because no results directory has a copy of their weights: %d", kept_count)
    return removed_entries
