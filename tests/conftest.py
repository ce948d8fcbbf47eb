import json
import os
import tempfile

import hypothesis
import pytest
from click.testing import CliRunner

import weedbench
from tests.support import SHARED_DIRECTORY, SMALL_DEMO, patch_profiler
from weedbench.cli import main

# httpcore2 2.19 overflows on a timeout above 24 days. huggingface_hub reads this variable when it is imported.
os.environ["HF_HUB_ETAG_TIMEOUT"] = str(min(int(os.environ.get("HF_HUB_ETAG_TIMEOUT", 10)), 600))

if "PYTEST_XDIST_WORKER" in os.environ:  # there is one worker per core
    os.environ["OMP_NUM_THREADS"] = "1"

hypothesis.settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=50)
hypothesis.settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--hardware", default="cpu", help="the hardware profile for test_on_hardware.py")


@pytest.fixture(scope="session", autouse=True)
def _isolate_directories(tmp_path_factory):
    """Keep tests out of the user's cache, and independent of the user's device locks."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WEEDBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("WEEDBENCH_TIMING_RETRY_SECONDS", "0")
        patch.setenv("TMPDIR", str(tmp_path_factory.mktemp("tmp")))
        patch.setattr(tempfile, "tempdir", os.environ["TMPDIR"])
        yield


@pytest.fixture(scope="session")
def shared():
    if not SHARED_DIRECTORY.is_dir():
        pytest.skip("the reference data in ../shared is absent")
    return SHARED_DIRECTORY


@pytest.fixture(scope="session")
def download_weights():
    """Return a loader of timm weights that skips the test if the Hugging Face Hub is unreachable, except in CI."""

    def download(name):
        try:
            return weedbench.load_timm_weights(name)
        except weedbench.WeedbenchError as error:
            if os.environ.get("CI"):
                raise
            pytest.skip(str(error))

    return download


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Return `weedbench.run` with very small defaults and private directories.

    After each call, `run.stages` lists the stages that were computed, and `run.stage_names` their names.
    """
    from weedbench.experiment.stages.base import Stage

    compute = Stage._compute

    def record_and_compute(stage):
        call.stages.append(stage)
        call.stage_names.append(stage.name)
        compute(stage)

    def call(**options):
        call.stages = []
        call.stage_names = []
        defaults = {"data": SMALL_DEMO, "steps": 2, "hardware": "cpu", "precision": "float32"}
        return weedbench.run(**{**defaults, "out": tmp_path / "out", "cache": tmp_path / "cache", **options})

    patch_profiler(monkeypatch)
    monkeypatch.setattr(Stage, "_compute", record_and_compute)
    return call


@pytest.fixture
def cli():
    """Return a function that runs a command, checks its exit status, and returns its output, parsed with --json."""

    def call(*arguments, status=0):
        result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.output

    return call
