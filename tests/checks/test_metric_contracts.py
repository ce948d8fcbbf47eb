import pytest

import weedbench
from tests.support import files

SOURCE = """
import numpy as np

class build:
    tasks = ("segmentation",)
    columns = ("value",)
    higher_is_better = True
    count = 0

    def compute_statistics(self, target, prediction):
        is_weed = target.mask == 2
        value = ((prediction[is_weed] == 2).sum(), is_weed.sum())
        {statement}
        return {{self.columns[0]: value}}

    {member}
"""


@pytest.mark.parametrize(
    ("statement", "member", "expected"),
    [
        ("", "", []),
        ("", "del columns", ["builds"]),
        ("", "columns = ['iou_weed']", ["column names"]),
        ("", "columns = ['latency_ms']", ["column names"]),
        ("value = None", "", ["defined scores"]),
        ("value = int(value[0]) / int(value[1])", "", ["images without plants"]),
        ("value = (prediction == 2).sum() * -1", "", ["ignored pixels"]),
        ("target.image[0] = 0", "", ["input unchanged"]),
        ("self.count += 1; value = (value[0] + 1e-3 * self.count, value[1])", "", ["ignored pixels", "repeatable"]),
        ("", "higher_is_better = False", ["direction"]),
        ("", "def agregate(self, statistics): pass", ["attribute names"]),
    ],
)
def test_metric_check_detects_fault(statement, member, expected, tmp_path):
    path = files.write_text(tmp_path / "metric.py", SOURCE.format(statement=statement, member=member))
    table = weedbench.check_plugin(str(path), "metric")
    assert list(table.check[~table.passed]) == expected


def test_metric_of_every_task_can_pass(tmp_path):
    member = 'tasks = ("segmentation", "detection", "classification", "restoration")'
    source = SOURCE.format(statement="", member=member).replace("(prediction[is_weed] == 2).sum()", "1")
    assert weedbench.check_plugin(str(files.write_text(tmp_path / "metric.py", source)), "metric").passed.all()
