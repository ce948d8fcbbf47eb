"""The library changes no process-wide setting, and prints only warnings."""

import json
import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from tests.experiment.helpers import REPRODUCIBLE_OPTIONS
from tests.support import files

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def probe_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("probe")


@pytest.fixture(scope="module")
def probe_process(probe_directory):
    pytest.importorskip("onnx", reason="imports every module, so it needs the onnx extra")
    options = REPRODUCIBLE_OPTIONS | {"data": str(files.write_mask_dataset(probe_directory / "field"))}
    command = [sys.executable, Path(__file__).with_name("process_state_probe.py"), json.dumps(options)]
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}  # the probe imports onnxruntime before weedbench does
    process = subprocess.run(command, cwd=probe_directory, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process


@pytest.fixture(scope="module")
def states(probe_process, probe_directory):
    return json.loads((probe_directory / "state.json").read_text())


@pytest.mark.parametrize("operation", ["import", "check_data", "run", "predict"])
def test_library_keeps_process_wide_settings(operation, states):
    assert states[operation] == states["initial"]


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="mallopt belongs to glibc")
def test_retain_freed_memory_calls_mallopt(states):
    assert states["retain_freed_memory"]["mallopt"]


def test_library_prints_only_warnings_without_logging_configuration(probe_process):
    assert probe_process.stdout == ""
    # The one warning that this run can raise depends on the load of the machine.
    assert [line for line in probe_process.stderr.splitlines() if ": no latency, since " not in line] == []
