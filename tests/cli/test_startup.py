import subprocess
import sys

import pytest


@pytest.mark.slow
@pytest.mark.parametrize("arguments", [["--help"], ["run", "--help"], ["list"]], ids=" ".join)
def test_command_does_not_import_torch(arguments):
    # Unlike `-X importtime`, `-v` also reports the modules that importlib.import_module loads.
    command = [sys.executable, "-v", "-m", "weedbench", *arguments]
    import_log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    modules = {line.split("'")[1] for line in import_log.splitlines() if line.startswith("import '")}
    assert "weedbench.cli" in modules
    assert "torch" not in modules
