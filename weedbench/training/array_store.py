"""A temporary file of decoded arrays, of which a reader pages in only the parts that it indexes."""

import logging
import mmap
import shutil
import tempfile
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from io import FileIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

logger = logging.getLogger(__name__)

MIN_FREE_BYTES = 4 * 2**30  # left for checkpoints, and for other programs
ARRAY_ALIGNMENT = 8


@dataclass(frozen=True, slots=True)
class ArrayLayout:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    offset: int  # in bytes from the start of the record


@dataclass(frozen=True, slots=True)
class StoredRecord:
    offset: int  # in bytes from the start of the file
    byte_count: int
    layouts: list[ArrayLayout]


class ArrayStore(AbstractContextManager["ArrayStore"]):
    """A thread-safe, append-only store in `directory`, which takes at most half of the free disk space.

    Its file has no directory entry, so the operating system frees it on exit, even if the process is killed.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._file: FileIO | None = None  # created by the first write
        self._byte_count = 0
        self._is_writable = True
        self._lock = threading.Lock()

    def __exit__(self, *exception_info: object) -> None:
        with self._lock:
            self._is_writable = False
            if self._file:
                self._file.close()

    def write_arrays(self, arrays: Sequence[NDArray[Any]]) -> StoredRecord | None:
        """Append `arrays` and return their record, or None if the disk does not take them."""
        with self._lock:
            if not self._is_writable:
                return None
            try:
                return self._append_record(arrays)
            except OSError as error:
                self._is_writable = False
                logger.warning(
                    "Cannot store more decoded images in %s: %s. Training decodes the others repeatedly, which is "
                    "slower and gives the same weights.",
                    self.directory,
                    error,
                )
                return None

    def read_arrays(self, record: StoredRecord) -> list[NDArray[Any]]:
        """Return read-only views of a new memory map. It holds resident pages and a descriptor while a view exists."""
        assert self._file is not None
        buffer = mmap.mmap(self._file.fileno(), record.byte_count, access=mmap.ACCESS_READ, offset=record.offset)
        return [np.ndarray(layout.shape, layout.dtype, buffer, layout.offset) for layout in record.layouts]

    def _append_record(self, arrays: Sequence[NDArray[Any]]) -> StoredRecord:
        unique_arrays = {id(array): array for array in arrays}  # a deblurrer's target may be its input
        layouts = {}
        byte_count = 0
        for key, array in unique_arrays.items():
            layouts[key] = ArrayLayout(array.shape, array.dtype, _round_up(byte_count, ARRAY_ALIGNMENT))
            byte_count = layouts[key].offset + array.nbytes
        offset = _round_up(self._byte_count, mmap.ALLOCATIONGRANULARITY)

        free_bytes = shutil.disk_usage(self.directory).free
        if free_bytes - byte_count < max(MIN_FREE_BYTES, offset + byte_count):
            raise OSError(f"only {free_bytes / 2**30:.1f} GiB of disk space is free")
        if self._file is None:
            self._file = tempfile.TemporaryFile(buffering=0, prefix=".", dir=self.directory)  # noqa: SIM115
        for key, array in unique_arrays.items():
            self._file.seek(offset + layouts[key].offset)
            if self._file.write(np.ascontiguousarray(array).data) != array.nbytes:
                raise OSError(f"a write of {array.nbytes} bytes was incomplete")
        self._byte_count = offset + byte_count
        return StoredRecord(offset, byte_count, [layouts[id(array)] for array in arrays])


def _round_up(value: int, multiple: int) -> int:
    return value + -value % multiple
