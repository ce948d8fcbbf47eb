"""Tuning of glibc's allocator. With any other C library, the tuning has no effect."""

import ctypes
import mmap
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

# The mallopt parameters, from malloc.h.
M_TRIM_THRESHOLD = -1
M_MMAP_MAX = -4
M_ARENA_MAX = -8

MIN_HEADROOM_BYTES = 2**30
POLL_INTERVAL_SECONDS = 0.01


@cache
def _load_glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def retain_freed_memory() -> None:
    """Make glibc keep freed memory for reuse, which speeds up networks on a CPU.

    By default glibc returns each large tensor to the operating system, and the page faults of the next allocation can
    halve a network's speed. The command line and the profiling subprocess call this function. A script may call it
    once, before it trains or runs a network. Results do not change.

    The setting applies to the whole process and cannot be undone: resident memory stays near its peak. With any other
    C library, the function has no effect.
    """
    if libc := _load_glibc():
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
        libc.mallopt(M_ARENA_MAX, 1)  # the arenas of other threads, such as batch loaders, would still be unmapped


def release_freed_memory() -> None:
    """Return the free pages of the heap to the operating system."""
    if libc := _load_glibc():
        libc.malloc_trim(0)


def get_resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


@contextmanager
def limit_resident_memory(max_bytes: int) -> Iterator[None]:
    """Release freed memory whenever the resident size exceeds `max_bytes`, since retained memory fragments."""
    if not _load_glibc():
        yield
        return
    release_freed_memory()
    limit = max(max_bytes, get_resident_bytes() + MIN_HEADROOM_BYTES)
    stop_event = threading.Event()

    def monitor_memory() -> None:
        while not stop_event.wait(POLL_INTERVAL_SECONDS):
            if get_resident_bytes() > limit:
                release_freed_memory()

    threading.Thread(target=monitor_memory, daemon=True).start()
    try:
        yield
    finally:
        stop_event.set()
