import subprocess
import sys

import pytest


@pytest.mark.slow
def test_metrics_load_without_torch():
    code = """
import sys
import weedbench.metrics.cost, weedbench.models.input_geometry
from weedbench.metrics.base import load_metric
from weedbench.task_specs import TASK_SPECS
for task in TASK_SPECS.values():
    load_metric(task)
print("torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
