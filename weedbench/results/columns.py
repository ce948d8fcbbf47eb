"""The columns of rows: those of the crop and weed classes, the direction of each, and the user's choice among them."""

import statistics
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any, TypeVar

from weedbench.data.class_roles import resolve_class_roles
from weedbench.errors import WeedbenchError, create_unknown_name_error
from weedbench.results.formatting import Rows
from weedbench.results.metric_columns import is_higher_better
from weedbench.results.ranking import MEASURED_COST_FIELDS, get_ranking_group
from weedbench.results.rows import COST_COLUMNS, Row
from weedbench.results.schema import Record
from weedbench.task_specs import get_task_spec

T = TypeVar("T")
MAX_CLASSES_PER_ROLE = 4  # a table shows the mean score of a role that has more classes


def get_role_columns(record: Record) -> dict[str, list[str]]:
    """Return the displayed columns of the crop and weed classes, each with the per-class scores that it averages."""
    task = get_task_spec(record.spec.task)
    prefix = task.class_score_prefix
    if prefix is None:
        return {}
    class_map = record.spec.transfer.class_map if record.spec.transfer else {}
    renamed_roles = {class_map.get(name, name): role for name, role in record.class_roles.items()}
    declared_roles = {name: role for name, role in renamed_roles.items() if name in record.classes}
    roles = resolve_class_roles(record.classes, declared_roles, has_masks=not task.excludes_background)
    columns = {}
    for role in ("crop", "weed"):
        scores = [prefix + name for name, class_role in zip(record.classes, roles, strict=True) if class_role == role]
        if len(scores) > MAX_CLASSES_PER_ROLE:
            columns[f"mean_{prefix}{role}"] = scores
        else:
            columns |= {score: [score] for score in scores}
    return columns


def flatten_row(row: Row) -> dict[str, Any]:
    """Return `row.to_columns()`, with the mean score of each role that has many classes."""
    columns = row.to_columns()
    for name, scores in get_role_columns(row.records[0]).items():
        seed_scores = [[record.scores.get(score) for score in scores] for record in row.records]
        defined_scores = [[value for value in values if isinstance(value, float)] for values in seed_scores]
        if len(scores) > 1 and all(defined_scores):
            means = list(map(statistics.fmean, defined_scores))
            columns[name] = statistics.fmean(means)
            if len(means) > 1:
                columns[f"{name}_sd"] = statistics.stdev(means)
    return columns


def get_directions(group: Sequence[Row]) -> dict[str, bool]:
    """Return whether higher is better, for each column whose values are comparable within a ranking group."""
    records = [record for row in group for record in row.records]
    scores = {name for row in group for name, value in row.scores.items() if isinstance(value, float)}
    directions = {score: is_higher_better(score, records) for score in scores}
    directions |= dict.fromkeys(get_role_columns(records[0]), True)
    has_one_hardware = len({row.hardware for row in group}) == 1
    return directions | {name: False for name in COST_COLUMNS if has_one_hardware or name not in MEASURED_COST_FIELDS}


def parse_columns(columns: str | Sequence[str], rows: Sequence[Row]) -> list[str]:
    """Return the distinct names in a list or a comma-separated text. Raise unless each is a column of some row."""
    names = split_column_names(columns)
    validate_columns(names, map(flatten_row, rows))
    return names


def split_column_names(columns: str | Sequence[str]) -> list[str]:
    names = [name.strip() for name in columns.split(",") if name.strip()] if isinstance(columns, str) else columns
    if not names:
        raise WeedbenchError("--columns names no column; pass names such as model,miou,latency_ms")
    return list(dict.fromkeys(names))


def validate_columns(names: Iterable[str], flat_rows: Iterable[dict[str, Any]]) -> None:
    known_columns = {name for row in flat_rows for name in row}
    for name in names:
        if name not in known_columns:
            raise create_unknown_name_error("column", name, known_columns)


def select_columns(rows: Sequence[Row], columns: str | Sequence[str] | None) -> Rows:
    """Flatten `rows` to `columns`, or to all columns."""
    flat_rows = list(map(flatten_row, rows))
    if columns is None:
        return flat_rows
    names = parse_columns(columns, rows)
    return [{name: row.get(name) for name in names} for row in flat_rows]


def sort_rows(ranked_rows: Sequence[Row], column: str) -> list[Row]:
    """Sort each ranking group by `column`: the best score first, any other value ascending, and empty cells last."""
    validate_columns([column], map(flatten_row, ranked_rows))
    sorted_rows = []
    for _, rows in groupby(ranked_rows, get_ranking_group):
        group = list(rows)
        pairs = [(flatten_row(row).get(column), row) for row in group]
        sorted_rows += sort_by_value(pairs, get_directions(group).get(column, False))
    return sorted_rows


def sort_by_value(pairs: Sequence[tuple[Any, T]], is_descending: bool) -> list[T]:
    """Return the item of each pair of a value and an item, in the order of the values, with None last."""
    defined_pairs = [(value, item) for value, item in pairs if value is not None]
    # `seed` holds a number in a row of one seed, and a text in a row of several.
    defined_pairs.sort(key=lambda pair: (isinstance(pair[0], str), pair[0]), reverse=is_descending)
    return [item for _, item in defined_pairs] + [item for value, item in pairs if value is None]
