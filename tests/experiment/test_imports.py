import subprocess
import sys

import pytest


@pytest.mark.slow
def test_trial_and_executor_load_without_torchvision():
    """Importing torchvision would delay every run, including a fully cached one."""
    code = "import sys, weedbench.experiment.trial, weedbench.experiment.executor; print('torchvision' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
