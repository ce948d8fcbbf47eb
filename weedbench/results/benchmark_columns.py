"""The benchmark's entries as flat rows, which every format, filter and DataFrame derives from."""

import statistics
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from weedbench.errors import create_unknown_name_error
from weedbench.results.benchmark_table import BenchmarkTable
from weedbench.results.columns import split_column_names
from weedbench.results.entries import Entry
from weedbench.results.entry_scores import CLASS_SCORE_PREFIX, Estimate
from weedbench.results.formatting import Rows
from weedbench.results.schema import Record

HARDWARE_COLUMNS = ("memory_mib", "latency_ms")  # these have a column for each hardware profile too
LOWER_IS_BETTER = ("macs", "params", "latency_p95_ms", *HARDWARE_COLUMNS)


def flatten_entries(table: BenchmarkTable, hardware: str | None = None) -> list[dict[str, Any]]:
    """Return a row for each entry, all with the same columns. `hardware` selects the profile of the plain costs."""
    profile = table.find_hardware_profile(hardware)
    classes = {
        dataset: records[0].classes for entry in table.entries for (dataset, _), records in entry.records.items()
    }
    return [
        {
            "track": entry.track,
            "rank": entry.rank,
            "tied": entry.is_tied,
            "entry": entry.id,
            "name": entry.label,
            **flatten_estimate(entry.score),
            **{dataset: _get_value(entry.dataset_scores.get(dataset)) for dataset in table.conditions},
            "n": entry.seed_count,
            **flatten_cost(entry, profile),
            **flatten_components(entry),
            "missing": ", ".join(table.list_missing(entry)) or None,
            **_flatten_datasets(entry, table, classes),
            **{
                f"{column}@{name}": getattr(entry.costs.get(name), column, None)
                for name in table.hardware_profiles
                for column in HARDWARE_COLUMNS
            },
        }
        for entry in table.entries
    ]


def flatten_estimate(estimate: Estimate | None) -> dict[str, float | None]:
    low, high = (estimate and estimate.interval) or (None, None)
    return {"miou": _get_value(estimate), "interval_low": low, "interval_high": high}


def flatten_cost(entry: Entry, profile: str | None) -> dict[str, Any]:
    cost = entry.costs.get(profile or "")
    measured = {column: getattr(cost, column, None) for column in (*HARDWARE_COLUMNS, "latency_p95_ms")}
    return {"macs": entry.macs, "params": entry.params, **measured, "hardware": profile}


def flatten_components(entry: Entry) -> dict[str, Any]:
    return {name: getattr(entry, name) for name in ("deblurrer", "preprocess", "model", "training_variant", "joint")}


def has_dataset_score(table: BenchmarkTable, row: Mapping[str, Any]) -> bool:
    return any(row[dataset] is not None for dataset in table.conditions)


def expand_columns(columns: str | Sequence[str], rows: Rows) -> list[str]:
    """Return the distinct columns that match each name or pattern, in order. Wildcards match `/` only after `@`."""
    names = []
    for pattern in split_column_names(columns):
        candidates = [name for name in rows[0] if _count_separators(name) == _count_separators(pattern)]
        matches = [name for name in candidates if name == pattern or fnmatchcase(name, pattern)]
        if not matches:
            raise create_unknown_name_error("column", pattern, rows[0])
        names += matches
    return list(dict.fromkeys(names))


def _count_separators(column: str) -> int:
    return column.partition("@")[0].count("/")  # a processor's name may contain "w/"


def get_directions(table: BenchmarkTable, row: Mapping[str, Any]) -> dict[str, bool]:
    """Return whether higher is better, for each score and cost among the columns of `row`."""
    conditions = [f"{dataset}/{name}" for dataset, names in table.conditions.items() for name in names]
    class_scores = [name for name in row if f"/{CLASS_SCORE_PREFIX}" in name]
    costs = [name for name in row if name.partition("@")[0] in LOWER_IS_BETTER]
    return dict.fromkeys(["miou", *table.conditions, *conditions, *class_scores], True) | dict.fromkeys(costs, False)


def _flatten_datasets(entry: Entry, table: BenchmarkTable, classes: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for dataset, names in table.conditions.items():
        estimate = entry.dataset_scores.get(dataset)
        records = {name: entry.records.get((dataset, name), ()) for name in names}
        all_records = [record for name in names for record in records[name]] if estimate else []
        bounds = flatten_estimate(estimate)
        columns |= {f"{dataset}/{name}": bounds[name] for name in ("interval_low", "interval_high")}
        columns[f"{dataset}/n"] = len(all_records) // len(names) or None
        columns |= {f"{dataset}/{name}": _get_value(entry.condition_scores.get((dataset, name))) for name in names}
        class_scores = [CLASS_SCORE_PREFIX + name for name in classes.get(dataset, ())]
        columns |= {f"{dataset}/{score}": _average_score(all_records, score) for score in class_scores}
        for name in names:
            columns |= {f"{dataset}/{name}/{score}": _average_score(records[name], score) for score in class_scores}
    return columns


def _average_score(records: Sequence[Record], score: str) -> float | None:
    values = [value for record in records if isinstance(value := record.scores.get(score), float)]
    return statistics.fmean(values) if values else None


def _get_value(estimate: Estimate | None) -> float | None:
    return estimate.value if estimate else None
