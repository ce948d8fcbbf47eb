"""Detection of other work that competes for the device during a timing."""

import os
import shutil
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from weedbench.hardware import Hardware
from weedbench.utils.cgroups import read_throttled_seconds

MAX_LOST_FRACTION = 0.1  # of the CPU time that the pipeline's threads need
MAX_LOST_CORES = 0.5  # however many threads there are, since an operator waits for its slowest thread
MAX_OTHER_FRACTION = 0.6  # of the usable cores; beyond it, shared caches and SMT siblings slow even a free core
MAX_GPU_PERCENT = 20
GPU_SAMPLE_SECONDS = 1.1  # nvidia-smi averages utilization over a period of up to 1 s
NVIDIA_SMI_TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class CpuCounters:
    """Cumulative times in seconds. Those of the system cover only the cores in this process's affinity mask."""

    core_count: int
    wall: float
    busy: float  # of all processes
    own: float
    steal: float
    throttled: float
    delay_by_thread: dict[str, float]  # time on a run queue; empty unless the kernel reports it


def read_cpu_counters() -> CpuCounters:
    cores = psutil.cpu_times(percpu=True)
    if hasattr(os, "sched_getaffinity"):
        allowed_indices = os.sched_getaffinity(0)
        if max(allowed_indices) < len(cores):  # otherwise the container lists only its own cores, renumbered
            cores = [cores[index] for index in allowed_indices]
    delay_by_thread = {}
    for path in Path("/proc/self/task").glob("*/schedstat"):
        with suppress(OSError):  # the thread has exited
            delay_by_thread[path.parent.name] = int(path.read_text().split()[1]) / 1e9
    process_times = os.times()
    return CpuCounters(
        core_count=len(cores),
        wall=time.perf_counter(),
        busy=sum(core.user + core.system + getattr(core, "nice", 0) for core in cores),
        own=time.process_time() + process_times.children_user + process_times.children_system,
        steal=sum(getattr(core, "steal", 0) for core in cores),
        throttled=read_throttled_seconds(),
        delay_by_thread=delay_by_thread,
    )


def find_cpu_contention(start: CpuCounters, end: CpuCounters, hardware: Hardware) -> str | None:
    """Describe what slowed this process between two readings, which must be many scheduler ticks apart."""
    seconds = end.wall - start.wall
    needed_cores = 1 if hardware.is_gpu else min(hardware.threads, end.core_count)
    max_lost_cores = min(MAX_LOST_FRACTION * needed_cores, MAX_LOST_CORES)
    busy_cores = (end.busy - start.busy) / seconds
    other_cores = busy_cores - (end.own - start.own) / seconds
    if any(end.delay_by_thread.values()):
        delays = (delay - start.delay_by_thread.get(thread, 0) for thread, delay in end.delay_by_thread.items())
        lost_cores = min(sum(delays) / seconds, other_cores)  # the rest is our threads waiting for each other
    else:
        lost_cores = other_cores - (end.core_count - needed_cores)
    other_fraction = min(other_cores / end.core_count, 1)
    if lost_cores > max_lost_cores or (other_fraction > MAX_OTHER_FRACTION and not hardware.is_gpu):
        return f"other programs used {max(other_fraction, 0.01):.0%} of the CPU"
    if (end.throttled - start.throttled) / seconds > MAX_LOST_FRACTION * needed_cores:
        return "the CPU quota of the container or control group throttled the process"
    stolen_cores = (end.steal - start.steal) / seconds
    steal_fraction = stolen_cores / max(busy_cores + stolen_cores, 1)
    if steal_fraction > MAX_LOST_FRACTION:
        return f"other virtual machines took {steal_fraction:.0%} of the CPU time"
    return None


def find_gpu_contention(hardware: Hardware) -> str | None:
    """Describe the load on a CUDA device while this process leaves it idle. Process ids are hidden in containers."""
    if not hardware.is_cuda or not shutil.which("nvidia-smi"):
        return None
    time.sleep(GPU_SAMPLE_SECONDS)
    query = [f"--id=GPU-{hardware.device_uuid}", "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits"]
    try:
        percent = int(subprocess.check_output(["nvidia-smi", *query], timeout=NVIDIA_SMI_TIMEOUT_SECONDS))
    except (subprocess.SubprocessError, ValueError):  # Jetson modules and MIG instances report no utilization
        return None
    return f"other programs used {percent}% of the GPU" if percent > MAX_GPU_PERCENT else None
