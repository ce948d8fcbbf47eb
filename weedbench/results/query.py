"""The user's selection among the results, applied to ordinary rows or to the benchmark's entries."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from weedbench.errors import WeedbenchError
from weedbench.results import ranking, selection
from weedbench.results.benchmark_columns import expand_columns, flatten_entries, get_directions
from weedbench.results.benchmark_table import BenchmarkTable
from weedbench.results.best import select_best_entries
from weedbench.results.columns import sort_by_value, sort_rows, validate_columns
from weedbench.results.rows import Row, build_row
from weedbench.results.schema import Record


class NoMatchError(WeedbenchError):
    """No result meets the filters and limits of a query."""


@dataclass(frozen=True, kw_only=True)
class Query:
    """The arguments that `weedbench.leaderboard` documents."""

    where: Mapping[str, object] | None = None
    hardware: str | None = None
    max_latency: float | None = None
    max_memory: float | None = None
    best: bool = False
    per_seed: bool = False
    columns: str | Sequence[str] | None = None
    sort: str | None = None

    @property
    def has_cost_limit(self) -> bool:
        return self.max_latency is not None or self.max_memory is not None


def select_rows(records: Sequence[Record], query: Query) -> list[Row]:
    """Return the ranked rows that `query` selects."""
    rows = selection.filter_rows([build_row(record) for record in records], query.where or {})
    if query.hardware:
        rows = [row for row in rows if selection.matches_hardware(row.hardware_profile, query.hardware)]
    rows = ranking.deduplicate_seeds(rows) if query.per_seed else ranking.aggregate_seeds(rows)
    if query.has_cost_limit:
        rows = selection.filter_by_cost(ranking.expand_hardware(rows), query.max_latency, query.max_memory)
    if not rows:
        raise NoMatchError("no row meets these filters and limits")
    if query.best:
        rows = ranking.select_best_rows(rows, per_hardware=query.has_cost_limit)
        if not rows:
            raise NoMatchError("no row is best: the score that ranks them is undefined for all")
        rows = [replace(row, rank=1) for row in ranking.rank_rows(rows)]
    else:
        rows = ranking.rank_rows(ranking.collapse_hardware(rows))
    return sort_rows(rows, query.sort) if query.sort else rows


def select_entry_rows(table: BenchmarkTable, query: Query) -> list[dict[str, Any]]:
    """Return the flat rows of the entries that `query` selects. They keep their rank among all entries."""
    if not table.entries:
        raise WeedbenchError("these records have no entry of the benchmark; `weedbench benchmark` makes one")
    if query.per_seed:
        raise WeedbenchError("--per-seed applies to ordinary rows; omit --benchmark, since an entry averages its seeds")
    rows = flatten_entries(table, query.hardware)
    profile = rows[0]["hardware"]
    validate_columns(query.where or {}, rows)
    rows = [
        row
        for row in rows
        if selection.matches_filters(row, query.where or {})
        and selection.is_within_limit(row["latency_ms"], query.max_latency)
        and selection.is_within_limit(row["memory_mib"], query.max_memory)
    ]
    if query.best:
        rows = select_best_entries(table, {row["entry"] for row in rows}, profile)
    if not rows:
        location = f" on {profile}; --hardware selects another profile" if query.has_cost_limit and profile else ""
        raise NoMatchError(f"no entry of the benchmark meets these filters and limits{location}")
    if column := query.sort:
        validate_columns([column], rows)
        is_descending = get_directions(table, rows[0]).get(column, False)
        groups = [rows] if query.best else [list(group) for _, group in groupby(rows, lambda row: row["track"])]
        rows = [row for group in groups for row in sort_by_value([(row[column], row) for row in group], is_descending)]
    return rows


def select_entry_columns(rows: list[dict[str, Any]], columns: str | Sequence[str] | None) -> list[dict[str, Any]]:
    if columns is None:
        return rows
    names = expand_columns(columns, rows)
    return [{name: row[name] for name in names} for row in rows]
