import os
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

from tests.support import files
from weedbench.hardware import Hardware
from weedbench.profiling import contention
from weedbench.profiling.contention import CpuCounters, find_cpu_contention, find_gpu_contention, read_cpu_counters

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs affinity masks and a shell")


def diagnose_second(cores, threads, own, other=0.0, delay=0.0, steal=0.0, throttled=0.0, device="cpu"):
    """Diagnose one second in which the counters rose by the given seconds. `delay=None` is a system without them."""
    start = CpuCounters(cores, 10, 10, 10, 10, 10, {} if delay is None else {"main": 10, "exited": 10})
    delays = {} if delay is None else {"main": 10 + delay}
    end = CpuCounters(cores, 11, 10 + own + other, 10 + own, 10 + steal, 10 + throttled, delays)
    return find_cpu_contention(start, end, Hardware(device, "float32", "", threads))


@pytest.mark.parametrize(
    "counters",
    [
        pytest.param({"cores": 2, "threads": 2, "own": 1.9, "other": 0.05, "delay": 0.05, "steal": 0.02}, id="daemons"),
        pytest.param({"cores": 128, "threads": 64, "own": 64, "other": 6, "delay": 0.01}, id="large server"),
        pytest.param({"cores": 2, "threads": 1, "own": 1, "other": 1}, id="one thread beside a busy core"),
        pytest.param({"cores": 2, "threads": 8, "own": 2, "delay": 6}, id="more threads than cores"),
        pytest.param({"cores": 8, "threads": 8, "own": 1, "other": 6, "device": "cuda"}, id="GPU with a free core"),
        pytest.param({"cores": 10, "threads": 8, "own": 8, "other": 1, "delay": None}, id="no delay counters"),
    ],
)
def test_quiet_machine_has_no_contention(counters):
    assert diagnose_second(**counters) is None


@pytest.mark.parametrize(
    ("counters", "expected"),
    [
        ({"cores": 2, "threads": 2, "own": 1.2, "other": 0.8, "delay": 0.8}, "other programs used 40% of the CPU"),
        ({"cores": 2, "threads": 2, "own": 1.2, "other": 0.8, "delay": None}, "other programs used 40% of the CPU"),
        ({"cores": 50, "threads": 50, "own": 48, "other": 2, "delay": 2}, "other programs used 4% of the CPU"),
        ({"cores": 50, "threads": 1, "own": 1, "other": 45}, "other programs used 90% of the CPU"),
        ({"cores": 2, "threads": 2, "own": 1.5, "steal": 0.5}, "other virtual machines took 25%"),
        ({"cores": 64, "threads": 4, "own": 2, "delay": 2, "throttled": 2}, "CPU quota"),
    ],
)
def test_contention_is_described(counters, expected):
    assert expected in diagnose_second(**counters)


def test_counters_cover_only_cores_in_affinity_mask(monkeypatch):
    cores = [SimpleNamespace(user=seconds, system=0) for seconds in (1, 10, 100)]
    monkeypatch.setattr(contention.psutil, "cpu_times", lambda percpu: cores)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0, 2}, raising=False)
    counters = read_cpu_counters()
    assert (counters.core_count, counters.busy) == (2, 101)


@needs_linux
@pytest.mark.slow
def test_busy_process_on_same_core_is_detected():
    allowed_cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed_cores)})
    try:
        with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as process:
            try:
                start = read_cpu_counters()
                while time.perf_counter() - start.wall < 0.5:
                    pass
                end = read_cpu_counters()
            finally:
                process.kill()
    finally:
        os.sched_setaffinity(0, allowed_cores)
    assert "other programs used" in find_cpu_contention(start, end, Hardware("cpu", "float32", "", 1))


@needs_linux
@pytest.mark.parametrize(
    ("output", "expected"), [("3", None), ("[N/A]", None), ("97", "other programs used 97% of the GPU")]
)
def test_gpu_utilization_is_read_from_nvidia_smi(output, expected, tmp_path, monkeypatch):
    files.write_text(tmp_path / "nvidia-smi", f'#!/bin/sh\n[ "$1" = --id=GPU-abc ] && echo "{output}"\n').chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(contention, "GPU_SAMPLE_SECONDS", 0)
    assert find_gpu_contention(Hardware("cuda", "float32", "", 1, device_uuid="abc")) == expected
