"""The duration and peak memory of a whole command, for the other benchmarks. Linux only."""

import re
import subprocess
import sys
import time

# A child's rusage includes its parent's memory at the fork, whereas VmHWM is reset by exec.
CLI_WITH_STATUS_REPORT = """
import atexit, pathlib, weedbench.cli
atexit.register(lambda: print(pathlib.Path("/proc/self/status").read_text()))
weedbench.cli.main()
"""


def measure_command(*arguments: object) -> tuple[float, float]:
    """Run `weedbench ARGUMENTS`, and return its seconds and the peak resident MiB of its main process."""
    command = [sys.executable, "-c", CLI_WITH_STATUS_REPORT, *map(str, arguments)]
    start = time.perf_counter()
    process = subprocess.run(command, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if process.returncode:
        raise SystemExit(process.stderr)
    peak_kib = int(re.findall(r"VmHWM:\s*(\d+)", process.stdout)[-1])
    return seconds, peak_kib / 1024
