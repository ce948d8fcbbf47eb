from itertools import chain, repeat
from types import SimpleNamespace

import pytest

from tests.support import files, get_tiny_plugin, patch_profiler
from weedbench import WeedbenchError
from weedbench.hardware import Hardware
from weedbench.profiling import profiler, timing

PROBLEM = "other programs used 93% of the CPU"
VIEW_PLUGIN = """
from torch import nn

class Deblurrer(nn.Conv2d):
    def __init__(self):
        super().__init__(3, 3, 1)

    def forward(self, x):
        return super().forward(x).view(len(x), -1).view(x.shape)
"""


@pytest.fixture
def simulate(monkeypatch):
    """Return a function that collects timings on a simulated clock. A run takes 10 times longer while it is busy."""
    state = SimpleNamespace(now=0.0, busy_seconds=0.0)
    monkeypatch.delenv(timing.RETRY_VARIABLE)
    monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=lambda: state.now))
    monkeypatch.setattr(timing, "read_cpu_counters", lambda: SimpleNamespace(wall=state.now, busy=state.busy_seconds))
    monkeypatch.setattr(timing, "find_cpu_contention", lambda start, end, _: PROBLEM if end.busy > start.busy else None)

    def collect(latency_ms, is_busy):
        def time_pipeline():
            seconds = latency_ms / 1000
            if is_busy(state.now):
                state.busy_seconds += 10 * seconds
                state.now += 10 * seconds
                return [10 * latency_ms]
            state.now += seconds
            return [latency_ms]

        return *timing.collect_timings(time_pipeline, Hardware("cpu", "float32", "", 1)), state.now

    return collect


@pytest.fixture
def profile_in_process(monkeypatch):
    patch_profiler(monkeypatch)
    monkeypatch.setattr(profiler, "profile_in_subprocess", profiler.measure_cost)


@pytest.mark.parametrize(("latency_ms", "expected_count"), [(0.1, 30), (250, 12), (20_000, 3)])
def test_quiet_device_is_timed(latency_ms, expected_count, simulate):
    timings, problem, _ = simulate(latency_ms, lambda now: False)
    assert (timings, problem) == ([[latency_ms]] * expected_count, None)


@pytest.mark.parametrize("latency_ms", [0.1, 110])
def test_disturbed_timings_are_discarded(latency_ms, simulate):
    timings, problem, _ = simulate(latency_ms, lambda now: 0.2 < now < 5)
    assert problem is None
    assert {latency for (latency,) in timings} == {latency_ms}


def test_busy_device_has_no_timings_after_bounded_retries(simulate):
    timings, problem, simulated_seconds = simulate(110, lambda now: True)
    assert (timings, problem) == ([], PROBLEM)
    assert 10 <= simulated_seconds < 12


def test_variable_extends_retries(simulate, monkeypatch):
    monkeypatch.setenv(timing.RETRY_VARIABLE, "60")
    _, problem, _ = simulate(110, lambda now: now < 50)
    assert problem is None


def test_invalid_retry_variable_is_rejected(simulate, monkeypatch):
    monkeypatch.setenv(timing.RETRY_VARIABLE, "inf")
    with pytest.raises(WeedbenchError, match="whole number of seconds"):
        simulate(110, lambda now: False)


def test_timings_are_repeated_if_gpu_became_busy(simulate, monkeypatch):
    problems = chain([None, "other programs used 97% of the GPU"], repeat(None))
    monkeypatch.setattr(timing, "find_gpu_contention", lambda hardware: next(problems))
    _, problem, simulated_seconds = simulate(1000, lambda now: False)
    assert (problem, simulated_seconds) == (None, 6)


def test_profile_on_busy_device_gives_counts_and_reason(cli, profile_in_process, monkeypatch):
    monkeypatch.setattr(timing, "find_cpu_contention", lambda start, end, hardware: PROBLEM)
    arguments = ["profile", "--deblur", get_tiny_plugin("Deblurrer"), "--size", "32x32", "--hardware", "cpu"]
    for row in cli(*arguments, "--json"):
        assert (row["latency_ms"], row["timings"], row["latency_problem"]) == (None, 0, PROBLEM)
        assert row["macs"] == 32 * 32 * 2 * 3 * 4 * 9
        assert row["peak_memory_mib"] is not None
        assert row["fast_path_problem"] is None
    assert PROBLEM in cli(*arguments)


def test_profile_records_fast_path_fallback(cli, profile_in_process, tmp_path):
    plugin = files.write_text(tmp_path / "flat.py", VIEW_PLUGIN)
    pipeline, _ = cli("profile", "--deblur", f"{plugin}:Deblurrer", "--size", "32x32", "--hardware", "cpu", "--json")
    assert "view size" in pipeline["fast_path_problem"]
    assert pipeline["timings"] == 3
