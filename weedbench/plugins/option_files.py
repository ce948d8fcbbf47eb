"""The checksum of a file that an option names, and a cheap test of whether it still holds."""

import time
from dataclasses import dataclass
from pathlib import Path

from weedbench.utils.hashing import hash_file

# A second write within the resolution of a file system's timestamps may leave a file's status unchanged.
TIMESTAMP_RESOLUTION_NS = 2 * 10**9

_Status = list[tuple[str, int, int, int]]  # the path, size, mtime and ctime of a file, or of a directory's entries


@dataclass
class OptionFile:
    path: Path
    sha256: str
    status: _Status | None  # at the time of hashing; None if the file was too recent for it to be reliable

    @classmethod
    def from_path(cls, path: Path) -> "OptionFile":
        status = _read_status(path)
        is_recent = any(time.time_ns() - ctime < TIMESTAMP_RESOLUTION_NS for *_, ctime in status)
        return cls(path, hash_file(path), None if is_recent else status)

    def is_unchanged(self) -> bool:
        """Return whether the content still has `sha256`. It is read only if the status differs."""
        try:
            if _read_status(self.path) == self.status:
                return True
            current = self.from_path(self.path)
        except OSError:
            return False
        if current.sha256 == self.sha256:
            self.status = current.status
        return current.sha256 == self.sha256


def _read_status(path: Path) -> _Status:
    statuses = {str(entry): entry.stat() for entry in [path, *sorted(path.rglob("[!.]*"))]}
    return [(name, status.st_size, status.st_mtime_ns, status.st_ctime_ns) for name, status in statuses.items()]
