"""Execution under process kills, concurrent runs, a full disk and cache corruption."""

import errno
import multiprocessing
import os
import shutil
import signal
import threading
from pathlib import Path

import pandas as pd
import pytest

import weedbench
from tests.experiment.helpers import REPRODUCIBLE_OPTIONS, read_reproducible_fields
from tests.support import patch_profiler
from weedbench.cache import store as cache_store
from weedbench.hardware import resolve_hardware
from weedbench.results.leaderboard import find_inconsistencies
from weedbench.results.store import ResultStore
from weedbench.training.loop import TrainingLoop

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL and a fork server")]

SAVE_INTERVAL = "weedbench.training.loop.SAVE_EVERY_SECONDS"
# A directory name, and the number of the write into it at which a process is killed. The first training is cached by
# the second "train" point, which therefore interrupts the second training.
KILL_POINTS = [
    ("blur", 2),
    ("train", 5),
    ("restore", 3),
    ("train", 6),
    ("predict", 2),
    ("score", 1),
    ("quality", 1),
    ("profile", 1),
    ("pictures", 2),
    ("records", 1),
]


@pytest.fixture(scope="module")
def process_context():
    """Return a multiprocessing context whose processes start with the libraries imported."""
    context = multiprocessing.get_context("forkserver")
    modules = ["weedbench.training.trainer", "weedbench.experiment.figures", "torch._dynamo", "pandas", "pytest"]
    context.set_forkserver_preload(modules)
    return context


@pytest.fixture(scope="module")
def reference_directory(tmp_path_factory):
    """Return the directory with the `out` and `cache` of an uninterrupted run."""
    directory = tmp_path_factory.mktemp("reference")
    with pytest.MonkeyPatch.context() as patch:
        patch_profiler(patch)
        weedbench.run(**REPRODUCIBLE_OPTIONS, out=directory / "out", cache=directory / "cache")
    return directory


@pytest.fixture(scope="module")
def expected(reference_directory):
    return read_reproducible_fields(reference_directory / "out")


def run_in_child(directory, kill_point=None, **options):
    """Run an experiment, and kill this process just before the write that `kill_point` names."""
    patch = pytest.MonkeyPatch()
    patch_profiler(patch)
    patch.setattr(SAVE_INTERVAL, 0)
    replace = Path.replace
    written_parts = []

    def replace_or_kill(path, target):
        written_parts.extend(target.parts[len(directory.parts) :])
        if kill_point and written_parts.count(kill_point[0]) == kill_point[1]:
            os.kill(os.getpid(), signal.SIGKILL)
        return replace(path, target)

    patch.setattr(Path, "replace", replace_or_kill)
    weedbench.run(**(REPRODUCIBLE_OPTIONS | options), out=directory / "out", cache=directory / "cache")


def test_run_killed_in_every_stage_resumes_to_same_result(process_context, expected, run, tmp_path):
    for kill_point in KILL_POINTS:
        child = process_context.Process(target=run_in_child, args=(tmp_path, kill_point))
        child.start()
        child.join()
        assert child.exitcode == -signal.SIGKILL, kill_point
        assert read_reproducible_fields(tmp_path / "out") == [], kill_point
    run(**REPRODUCIBLE_OPTIONS)
    assert run.stage_names == []
    assert read_reproducible_fields(tmp_path / "out") == expected


def test_training_interrupted_at_its_manifest_resumes_from_checkpoint(expected, run, tmp_path, monkeypatch):
    write_checksummed = cache_store.write_checksummed
    run_step = TrainingLoop._run_step
    step_indices = []

    def interrupt_training_manifest(path, value):
        if path.parent.parent.name == "train":
            raise KeyboardInterrupt
        write_checksummed(path, value)

    def record_and_run_step(loop, images, targets, index):
        step_indices.append(index)
        return run_step(loop, images, targets, index)

    with monkeypatch.context() as patch:
        patch.setattr(SAVE_INTERVAL, 0)
        patch.setattr(cache_store, "write_checksummed", interrupt_training_manifest)
        with pytest.raises(KeyboardInterrupt):
            run(**REPRODUCIBLE_OPTIONS)
    monkeypatch.setattr(TrainingLoop, "_run_step", record_and_run_step)
    run(**REPRODUCIBLE_OPTIONS)
    assert step_indices == [3, 0, 1, 2, 3]  # the deblurrer's last step, then all steps of the segmenter
    assert read_reproducible_fields(tmp_path / "out") == expected
    assert list(tmp_path.glob("cache/train/*/.*")) == []


def test_concurrent_runs_produce_consistent_leaderboard(process_context, tmp_path):
    jobs = [{"deblur": None, "scheme": "sharp-blurred", "seed": [index % 4, 9]} for index in range(8)]
    children = [process_context.Process(target=run_in_child, args=(tmp_path,), kwargs=job) for job in jobs]
    for child in children:
        child.start()
    for child in children:
        child.join()
    assert [child.exitcode for child in children] == [0] * 8
    (table_path,) = (tmp_path / "out").glob("*.csv")
    assert sorted(pd.read_csv(table_path).seed) == [0, 1, 2, 3, 9]
    assert list(find_inconsistencies(ResultStore(tmp_path / "out"))) == []


@pytest.mark.parametrize(
    ("pattern", "stage_name"), [("*/*/*.png", "blur"), ("*/*/*.safetensors", "train"), ("**/*.json", "score")]
)
def test_corrupted_cache_entries_are_recomputed(pattern, stage_name, reference_directory, expected, run, tmp_path):
    shutil.copytree(reference_directory / "cache", tmp_path / "cache")
    run(**REPRODUCIBLE_OPTIONS, out=tmp_path / "before")
    assert run.stage_names == []
    for path in (tmp_path / "cache").glob(pattern):
        content = bytearray(path.read_bytes())
        content[len(content) * 2 // 3] ^= 1
        path.write_bytes(content)
    run(**REPRODUCIBLE_OPTIONS)
    assert stage_name in run.stage_names
    assert read_reproducible_fields(tmp_path / "out") == expected


def test_run_recovers_from_full_disk(expected, run, tmp_path, monkeypatch):
    replace = Path.replace
    for directory_name in ("blur", "train", "score", "records"):

        def replace_or_raise(path, target, directory_name=directory_name):
            if directory_name in target.parts[len(tmp_path.parts) :]:
                raise OSError(errno.ENOSPC, "No space left on device", str(target))
            return replace(path, target)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", replace_or_raise)
            with pytest.raises(weedbench.WeedbenchError, match="No space left on device"):
                run(**REPRODUCIBLE_OPTIONS)
        assert read_reproducible_fields(tmp_path / "out") == []
        assert list(tmp_path.rglob("*.partial")) == []
    run(**REPRODUCIBLE_OPTIONS)
    assert read_reproducible_fields(tmp_path / "out") == expected
    assert list((tmp_path / "out/failures").iterdir()) == []


def test_exclusive_device_lock_waits_for_shared_locks():
    hardware = resolve_hardware("cpu")
    acquired = threading.Event()

    def acquire_exclusive_lock():
        with hardware.lock_device(True):
            acquired.set()

    with hardware.lock_device(False), hardware.lock_device(False):
        threading.Thread(target=acquire_exclusive_lock).start()
        assert not acquired.wait(0.3)
    assert acquired.wait(30)
