import subprocess
import sys

import pytest

FUZZER_MODULE = "tests.zoo.datasets.directory.formats.fuzzing"


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="the memory limit needs Linux")
def test_mutated_label_files_cause_only_clear_errors(pytestconfig):
    command = [sys.executable, "-m", FUZZER_MODULE, "0", "270"]
    result = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
