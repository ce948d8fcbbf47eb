"""Code that several test modules share."""

from pathlib import Path

REPOSITORY_ROOT = Path(__file__).parents[2]
SHARED_DIRECTORY = REPOSITORY_ROOT.parent / "shared"
TINY_NETWORKS_FILE = Path(__file__).with_name("tiny.py")
SMALL_DEMO = "demo:images=9,width=64,height=48"


def get_tiny_plugin(builder, options=""):
    """Return the FILE:BUILDER:OPTIONS text of a network in tiny.py."""
    return ":".join(filter(None, [str(TINY_NETWORKS_FILE), builder, options]))


def patch_profiler(monkeypatch):
    """Profile in the test process, and keep every timing however loaded the machine is. Subprocesses do not retry."""
    from weedbench.profiling import profiler, timing

    monkeypatch.setattr(timing, "MAX_TIMINGS", 3)
    monkeypatch.setattr(timing, "WINDOW_SECONDS", 0)
    monkeypatch.setattr(timing, "find_cpu_contention", lambda start, end, hardware: None)
    monkeypatch.setattr(timing, "find_gpu_contention", lambda hardware: None)
    monkeypatch.setenv(timing.RETRY_VARIABLE, "0")
    monkeypatch.setattr("weedbench.experiment.stages.profiling.profile_in_subprocess", profiler.measure_cost)
