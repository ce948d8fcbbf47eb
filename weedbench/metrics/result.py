"""The stored result of a metric plugin on one run."""

from typing import Any

import msgspec

from weedbench.metrics.base import Statistics
from weedbench.metrics.ratios import Ratios

METRIC_RESULT_FORMAT = 1


class MetricColumn(msgspec.Struct, kw_only=True):
    """One column of a metric.

    Attributes:
        score: Its value over all test images; null if undefined.
        higher_is_better: Its direction.
    """

    score: float | None
    higher_is_better: bool


class MetricImage(msgspec.Struct, kw_only=True, omit_defaults=True):
    """What a metric keeps of one test image.

    Attributes:
        id: The sample id.
        view: The name of the test view.
        ratios: The numerators and denominators of each column, unless the metric has its own aggregation.
        statistics: The input of the metric's own aggregation.
    """

    id: str
    view: str
    ratios: dict[str, Ratios] = {}
    statistics: Statistics | None = None


class MetricResult(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The result of a metric on one run. It is written once, beside the run's record.

    Attributes:
        format: The version of this format.
        label: The metric's name with the options that differ from the defaults.
        component: Its name, revision, source digest and options, as in a `ComponentSpec`.
        key: A digest of `component` and of the metric's `cache_key`. Only results with equal keys share columns.
        columns: The columns by name.
        images: The statistics of each test image.
        created: The time of writing, in ISO 8601.
        suffix: What a table appends to the column names, if another metric has one of them. It is set on reading.
    """

    format: int
    label: str
    component: dict[str, Any]
    key: str
    columns: dict[str, MetricColumn]
    images: list[MetricImage]
    created: str
    suffix: str = ""

    @property
    def has_custom_aggregation(self) -> bool:
        return any(image.statistics is not None for image in self.images)


def format_column_suffix(label: str) -> str:
    """Return what distinguishes the columns of the metric `label` from those of another with the same names."""
    return "@" + label.replace(",", ";")  # a comma separates the names in `--columns`
