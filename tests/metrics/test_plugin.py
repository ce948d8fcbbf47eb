import pickle
from textwrap import indent

import numpy as np
import pytest

from tests.support import files
from weedbench import Sample, WeedbenchError
from weedbench.metrics.plugin import MetricPlugin
from weedbench.plugins.config import resolve_component

SOURCE = """
import numpy as np

class build:
    tasks = ("classification",)
    columns = ("value",)
    higher_is_better = True

    def compute_statistics(self, target, prediction):
        return prediction
"""


@pytest.fixture
def build_metric(tmp_path):
    """Return a builder of a metric whose statistics are its prediction. `members` extends its class."""

    def build(members=""):
        path = files.write_text(tmp_path / "metric.py", SOURCE + indent(members, "    "))
        return MetricPlugin(resolve_component("metric", str(path)), {"class_names": ["a"], "device": "cpu"})

    return build


def compute_score(metric, values):
    return metric.aggregate([metric.compute_statistics(Sample("a", None), {"value": value}) for value in values])[
        "value"
    ]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, np.float32(2), None, np.nan], 1.5),
        ([(1, 1), (0, 3), (0, 0)], 1 / 4),
        ([[(1, 2), (0, 0), (1, 1)], np.array([(1, 2), (0, 0), (0, 3)])], (2 / 4 + 1 / 4) / 2),
        ([None, (0, 0), []], None),
    ],
)
def test_default_aggregation_matches_hand_calculation(values, expected, build_metric):
    assert compute_score(build_metric(), values) == expected


def test_custom_aggregation_receives_json_statistics(build_metric):
    metric = build_metric(
        "def aggregate(self, images): return {'value': np.median(sum((i['value'] for i in images), []))}"
    )
    assert compute_score(metric, [np.array([1, 2]), [9]]) == 2


@pytest.mark.parametrize("value", ["1", (1, 2, 3), np.inf, {}, [[[1, 2]]]])
def test_invalid_statistic_names_image_and_column(value, build_metric):
    with pytest.raises(WeedbenchError, match="failed on a: the value of 'value' must be"):
        compute_score(build_metric(), [value])


def test_undeclared_column_is_rejected(build_metric):
    with pytest.raises(WeedbenchError, match="unknown column 'valeu'; did you mean 'value'"):
        build_metric().compute_statistics(Sample("a", None), {"valeu": 1})


@pytest.mark.parametrize(
    ("member", "message"),
    [
        ("del tasks", "lacks the attributes tasks"),
        ("tasks = ('segment',)", "did you mean 'segmentation'"),
        ("columns = 'value'", "list or tuple"),
        ("columns = ['=1+1']", "start with a letter"),
        ("higher_is_better = {'other': True}", "True or False for 'value'"),
    ],
)
def test_invalid_declaration_is_rejected(member, message, build_metric):
    with pytest.raises(WeedbenchError, match=message):
        build_metric(member)


def test_unpickled_metric_has_only_declared_arguments(build_metric):
    metric = pickle.loads(pickle.dumps(build_metric("def __init__(self, class_names): self.names = class_names")))
    assert (metric.arguments, metric.instance.names) == ({"class_names": ["a"]}, ["a"])
