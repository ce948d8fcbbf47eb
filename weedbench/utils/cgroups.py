"""The CPU limits that Linux control groups, version 1 or 2, put on this process."""

import re
from pathlib import Path, PurePosixPath

MEMBERSHIP_FILE = Path("/proc/self/cgroup")
MOUNT_DIRECTORY = Path("/sys/fs/cgroup")


def read_cpu_quota() -> float | None:
    """Return the lowest quota of this process's control groups, in cores, or None if there is none."""
    quotas = []
    for directory in _list_directories():
        values = " ".join(_read_text(directory / name) for name in ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"))
        if match := re.match(r"\s*(\d+)\s+(\d+)", values):  # an unlimited quota is "max" or -1
            quotas.append(int(match[1]) / int(match[2]))
    return min(quotas, default=None)


def read_throttled_seconds() -> float:
    """Return the time for which quotas have suspended this process's control groups, summed over the cores."""
    statistics = "".join(_read_text(directory / "cpu.stat") for directory in _list_directories())
    counters = re.findall(r"^throttled_(usec|time) (\d+)", statistics, re.MULTILINE)
    return sum(int(value) / (1e6 if unit == "usec" else 1e9) for unit, value in counters)


def _list_directories() -> list[Path]:
    """List the process's CPU control group and its ancestors. A container may mount its own group as the root."""
    directories = []
    for controllers, path in re.findall(r"^\d+:([^:]*):/(.*)", _read_text(MEMBERSHIP_FILE), re.MULTILINE):
        if not controllers or "cpu" in controllers.split(","):
            root = MOUNT_DIRECTORY / "cpu" if controllers else MOUNT_DIRECTORY
            directories += [root / group for group in (path, *PurePosixPath(path).parents)]
    return directories


def _read_text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
