"""The harness's side of a metric plugin: it builds the plugin, and validates everything that the plugin returns."""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import msgspec

from weedbench.data.dataset import Dataset
from weedbench.data.sample import Sample
from weedbench.errors import WeedbenchError, create_unknown_name_error, format_error_location
from weedbench.metrics.base import Statistics
from weedbench.metrics.ratios import convert_to_ratios, pool_ratios
from weedbench.plugins.config import ComponentConfig
from weedbench.plugins.options import get_builder_signature
from weedbench.task_specs import RESTORATION, TaskSpec, get_task_spec
from weedbench.utils.band_names import RGB_BANDS
from weedbench.utils.hashing import hash_values

REQUIRED_ATTRIBUTES = ("tasks", "columns", "higher_is_better", "compute_statistics")
# The values of METRIC_ARGUMENTS for a metric that is built without a dataset.
DEFAULT_ARGUMENTS: dict[str, Any] = {
    "class_names": ["soil", "crop", "weed"],
    "class_roles": ["background", "crop", "weed"],
    "band_names": RGB_BANDS,
    "gsd_mm": None,
    "device": "cpu",
}
PLACEHOLDER_COLUMNS = ("lpips",)  # every row has them, and only a metric fills them
COLUMN_PATTERN = re.compile(r"[^\W\d_][^\x00-\x1f]*")  # a leading letter keeps a CSV heading from being a formula


class MetricPlugin:
    """A metric that is built for one dataset. `arguments` holds the value of each of `METRIC_ARGUMENTS`."""

    def __init__(self, config: ComponentConfig, arguments: Mapping[str, Any]) -> None:
        self.config = config
        parameters = get_builder_signature(config.component, config.source).parameters
        self.arguments = {name: value for name, value in arguments.items() if name in parameters}
        self.instance = config.build(**deepcopy(self.arguments))
        with self._report_errors("is invalid"):
            if missing_names := [name for name in REQUIRED_ATTRIBUTES if not hasattr(self.instance, name)]:
                raise WeedbenchError(f"it lacks the attributes {', '.join(missing_names)}")
            self.tasks = [get_task_spec(name) for name in _list_names(self.instance, "tasks")]
            self.directions = _read_directions(self.instance)  # whether higher is better, by column
            self.cache_key = getattr(self.instance, "cache_key", None)
            self.key = hash_values(config.fingerprint, self.cache_key, *self._list_dataset_settings())
            self.macs_per_pixel = float(getattr(self.instance, "macs_per_pixel", 0))
        self.has_custom_aggregation = hasattr(self.instance, "aggregate")

    @classmethod
    def from_dataset(cls, config: ComponentConfig, dataset: Dataset, device: str | None = None) -> "MetricPlugin":
        """Build the metric. By default the device is detected, if the builder takes one."""
        if device is None and "device" in get_builder_signature(config.component, config.source).parameters:
            from weedbench.hardware import resolve_hardware  # it imports torch

            device = resolve_hardware().device
        arguments = {
            "class_names": list(dataset.classes),
            "class_roles": dataset.get_class_roles(),
            "band_names": dataset.bands,
            "gsd_mm": dataset.gsd_mm,
            "device": device,
        }
        return cls(config, arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return MetricPlugin, (self.config, self.arguments)  # a cluster worker builds its own instance

    def select_task(self, task: TaskSpec) -> TaskSpec | None:
        """Return what the metric scores in a row of `task`: its predictions, its images (restoration), or nothing."""
        return next((candidate for candidate in (task, RESTORATION) if candidate in self.tasks), None)

    def create_task_error(self, tasks: Collection[TaskSpec]) -> WeedbenchError:
        """Create the error for a metric that applies to none of `tasks`."""
        expected, actual = (" or ".join(sorted({task.name for task in specs})) for specs in (self.tasks, tasks))
        return WeedbenchError(f"{self.config} scores {expected}, not {actual}")

    def validate_columns(self, reserved_columns: Collection[str]) -> None:
        """Raise if a column would replace one of `reserved_columns`, or the standard deviation of a column."""
        for column in self.directions:
            if (column in reserved_columns and column not in PLACEHOLDER_COLUMNS) or column.endswith("_sd"):
                raise WeedbenchError(f"{self.config}: the column name {column!r} is reserved; rename the column")

    def prepare(self) -> None:
        if hasattr(self.instance, "prepare"):
            with self._report_errors("could not be prepared"):
                self.instance.prepare()

    def compute_statistics(self, target: Sample, prediction: Any) -> Statistics:
        """Return one image's JSON statistics: the ratios of each column, unless the aggregation is custom."""
        with self._report_errors(f"failed on {target.id}"):
            statistics = self.instance.compute_statistics(target, deepcopy(prediction))
            if not isinstance(statistics, Mapping):
                raise WeedbenchError(f"compute_statistics returned {type(statistics).__name__}, expected a dict")
            if self.has_custom_aggregation:
                return msgspec.json.decode(msgspec.json.encode(dict(statistics), enc_hook=_convert_array))
            return {column: _read_ratios(column, value) for column, value in self._order_columns(statistics).items()}

    def aggregate(self, statistics: Sequence[Statistics]) -> dict[str, float | None]:
        """Compute each column from the results of `compute_statistics`. An undefined score is None."""
        with self._report_errors("failed to aggregate"):
            if self.has_custom_aggregation:
                scores = self._order_columns(self.instance.aggregate(deepcopy(list(statistics))))
            else:
                scores = {column: pool_ratios([image[column] for image in statistics]) for column in self.directions}
            numbers = {column: math.nan if score is None else float(score) for column, score in scores.items()}
        return {column: number if math.isfinite(number) else None for column, number in numbers.items()}

    def _list_dataset_settings(self) -> list[tuple[str, Any]]:
        """List the arguments that are in no run id, unless they have their default."""
        names = (name for name in ("class_roles", "gsd_mm") if name in self.arguments)
        return [(name, self.arguments[name]) for name in names if self.arguments[name] != DEFAULT_ARGUMENTS[name]]

    def _order_columns(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return the value of each declared column, or None."""
        for name in values:
            if name not in self.directions:
                raise create_unknown_name_error("column", str(name), self.directions)
        return {column: values.get(column) for column in self.directions}

    @contextmanager
    def _report_errors(self, description: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # a plugin may raise anything
            raise WeedbenchError(f"{self.config} {description}: {format_error_location(error)}") from error


def _list_names(instance: Any, attribute: str) -> list[str]:
    names = getattr(instance, attribute)
    if not isinstance(names, list | tuple) or not names or not all(isinstance(name, str) for name in names):
        raise WeedbenchError(f"`{attribute}` must be a non-empty list or tuple of strings, not {names!r}")
    return list(names)


def _read_directions(instance: Any) -> dict[str, bool]:
    declared = instance.higher_is_better
    directions = {}
    for column in _list_names(instance, "columns"):
        if not COLUMN_PATTERN.fullmatch(column):
            raise WeedbenchError(f"the column name {column!r} must start with a letter, and have no control character")
        direction = declared.get(column) if isinstance(declared, Mapping) else declared
        if not isinstance(direction, bool):
            raise WeedbenchError(f"`higher_is_better` must be True or False for {column!r}, not {direction!r}")
        directions[column] = direction
    return directions


def _read_ratios(column: str, value: Any) -> list[list[float]]:
    try:
        return [list(pair) for pair in convert_to_ratios(value)]
    except (TypeError, ValueError) as error:
        expected = "None, a finite number, a (numerator, denominator) pair or a list of pairs"
        raise WeedbenchError(f"the value of {column!r} must be {expected} ({error})") from None


def _convert_array(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"a statistic of type {type(value).__name__} cannot be stored as JSON")
    return value.tolist()
