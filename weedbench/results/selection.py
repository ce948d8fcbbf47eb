"""Selection of records by id, and of rows by column filters and cost limits."""

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from weedbench.errors import InvalidFileError, WeedbenchError, truncate_list
from weedbench.results.columns import flatten_row, validate_columns
from weedbench.results.identity import (
    compute_format_1_pipeline_id,
    compute_pipeline_id,
    get_training_seed,
    normalize_label,
)
from weedbench.results.psnr import recompute_psnr
from weedbench.results.rows import Row
from weedbench.results.schema import Record
from weedbench.results.store import ResultStore


def require_records(store: ResultStore) -> None:
    """Raise InvalidFileError if `store` is empty."""
    if not store.list_record_paths():
        raise InvalidFileError(store.directory, "contains no records; pass the directory of `run --out` as --records")


def load_records(store: ResultStore) -> list[Record]:
    """Read the records of a store that must not be empty, with PSNRs that are comparable between them."""
    require_records(store)
    return recompute_psnr(store.read_records())


def is_record_id(name: str) -> bool:
    """Return whether `name` has the form of the id of a run or a pipeline, or of a prefix of one."""
    return re.fullmatch("[rp][0-9a-f]*", name) is not None


def find_records(records: Sequence[Record], name: str) -> list[Record]:
    """Find one run, or the newest run of each seed of one pipeline. `name` is its id, or a unique prefix of it."""
    ids = {record.run: compute_pipeline_id(record) if name.startswith("p") else record.run for record in records}
    matches = [record for record in records if ids[record.run].startswith(name) or record.supersedes == name]
    if not matches:
        matches = [record for record in records if compute_format_1_pipeline_id(record).startswith(name)]
    matching_ids = sorted({ids[record.run] for record in matches})
    if len(matching_ids) != 1:
        cause = f"is ambiguous: it matches {truncate_list(matching_ids)}" if matches else "matches no run or pipeline"
        raise WeedbenchError(f"{name!r} {cause}; `weedbench leaderboard` shows the ids")
    runs = [record for record in records if ids[record.run] == matching_ids[0]]
    runs.sort(key=lambda record: (record.spec.seed, record.created, record.run))
    return list({get_training_seed(record): record for record in runs}.values())


def filter_rows(rows: Sequence[Row], where: Mapping[str, object]) -> list[Row]:
    """Keep the rows whose columns match every pattern in `where`."""
    if not where:
        return list(rows)
    flat_rows = [flatten_row(row) for row in rows]
    validate_columns(where, flat_rows)
    return [row for row, columns in zip(rows, flat_rows, strict=True) if matches_filters(columns, where)]


def matches_filters(columns: Mapping[str, object], where: Mapping[str, object]) -> bool:
    return all(_matches_pattern(columns.get(name), pattern) for name, pattern in where.items())


def matches_hardware(profile: str, text: str) -> bool:
    """Return whether a hardware profile contains `text`, ignoring case."""
    return text.lower() in profile.lower()


def filter_by_cost(rows: Sequence[Row], max_latency_ms: float | None, max_memory_mib: float | None) -> list[Row]:
    """Keep the rows within both limits. A cost that was not measured satisfies no limit."""
    return [
        row
        for row in rows
        if is_within_limit(row.cost.latency_ms if row.cost else None, max_latency_ms)
        and is_within_limit(row.cost.memory_mib if row.cost else None, max_memory_mib)
    ]


def _matches_pattern(value: object, pattern: object) -> bool:
    """Match case-insensitively, with the wildcards * and ?. Options are part of a label."""
    text = str(value).lower()
    pattern_text = str(pattern).lower()
    return normalize_label(pattern_text) == normalize_label(text) or fnmatchcase(text, pattern_text)


def is_within_limit(value: float | None, limit: float | None) -> bool:
    return limit is None or (value is not None and value <= limit)
