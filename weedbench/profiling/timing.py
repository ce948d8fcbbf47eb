"""Repeated timing of a pipeline, keeping only the timings of a quiet device."""

import os
import time
from collections.abc import Callable

from weedbench.errors import WeedbenchError
from weedbench.hardware import Hardware
from weedbench.profiling.contention import find_cpu_contention, find_gpu_contention, read_cpu_counters

MIN_TIMINGS = 3
MAX_TIMINGS = 30
TIMING_SECONDS = 3.0  # timing stops after this much quiet time, once there are MIN_TIMINGS
WINDOW_SECONDS = 0.5  # the kernel counts CPU time in ticks of 10 ms, so short timings are checked together
RETRY_SECONDS = 10.0
RETRY_VARIABLE = "WEEDBENCH_TIMING_RETRY_SECONDS"

Timing = list[float]  # the latency of each stage, in milliseconds


def collect_timings(time_pipeline: Callable[[], Timing], hardware: Hardware) -> tuple[list[Timing], str | None]:
    """Return the undisturbed timings, or else no timings and a clause that describes the contention."""
    deadline = time.perf_counter() + _read_retry_seconds()
    while True:
        problem = find_gpu_contention(hardware)
        if not problem:
            timings, problem = _collect_on_quiet_cpu(time_pipeline, hardware, deadline)
            problem = problem or find_gpu_contention(hardware)
        if not problem:
            return timings[:: max(len(timings) // MAX_TIMINGS, 1)][:MAX_TIMINGS], None
        if time.perf_counter() >= deadline:
            return [], problem


def _collect_on_quiet_cpu(
    time_pipeline: Callable[[], Timing], hardware: Hardware, deadline: float
) -> tuple[list[Timing], str | None]:
    """Discard each window of timings that had contention. Quiet windows postpone `deadline`."""
    timings: list[Timing] = []
    quiet_seconds = 0.0
    while len(timings) < MIN_TIMINGS or (len(timings) < MAX_TIMINGS and quiet_seconds < TIMING_SECONDS):
        start = read_cpu_counters()
        window = [time_pipeline()]
        while time.perf_counter() - start.wall < WINDOW_SECONDS:
            window.append(time_pipeline())
        end = read_cpu_counters()
        problem = find_cpu_contention(start, end, hardware)
        if not problem:
            timings += window
            quiet_seconds += end.wall - start.wall
        elif end.wall >= deadline + quiet_seconds:
            return timings, problem if len(timings) < MIN_TIMINGS else None
    return timings, None


def _read_retry_seconds() -> float:
    text = os.environ.get(RETRY_VARIABLE)
    if text and not text.isdecimal():
        raise WeedbenchError(f"{RETRY_VARIABLE}={text}: expected a whole number of seconds")
    return int(text) if text else RETRY_SECONDS
