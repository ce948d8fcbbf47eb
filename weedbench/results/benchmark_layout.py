"""The displayed tables of the benchmark: one for each track."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from weedbench.errors import truncate_list
from weedbench.results.benchmark import DEBLURRING_TRACK, PIPELINE_TRACK
from weedbench.results.benchmark_columns import flatten_entries, get_directions, has_dataset_score
from weedbench.results.benchmark_table import BenchmarkTable
from weedbench.results.entries import Entry
from weedbench.results.formatting import Rows, Table, omit_upper_bounds
from weedbench.results.terminal import describe_omitted_columns, find_largest, fit_table, wrap_paragraphs

MAX_LINES = 50
MAX_WIDTH = 120
SHORT_ID_LENGTH = 6
MAX_NAME_LENGTH = 100  # in a terminal
COST_COLUMNS = ("macs", "memory_mib", "latency_ms")
TRACK_TITLES = {
    PIPELINE_TRACK: "pipeline track: any pipeline, trained once for each dataset",
    DEBLURRING_TRACK: "deblurring track: a deblurrer before the frozen reference segmenter",
}
LEGEND = (
    "mIoU is pooled, and averaged over n seeds, the conditions and the datasets. = marks a rank shared within noise."
)


def build_track_tables(table: BenchmarkTable, rows: Rows, columns: Sequence[str] | None = None) -> list[Table]:
    """Lay out the `rows` of each track that has any, with `columns` or the default ones."""
    default_columns = ["rank", "name", "miou", "interval_low", *table.conditions, "n", *COST_COLUMNS]
    optional_columns = ["n", "entry", "memory_mib", "macs", "interval_low"]
    return [
        Table(
            title=f"Benchmark v{table.version}, {title}",
            rows=track_rows,
            columns=omit_upper_bounds(columns or default_columns),
            name=f"benchmark v{table.version} {track}",
            directions=get_directions(table, rows[0]),
            optional_columns=() if columns else optional_columns,
        )
        for track, title in TRACK_TITLES.items()
        if (track_rows := [row for row in rows if row["track"] == track])
    ]


def add_legend_to_title(table: BenchmarkTable, track: Table) -> Table:
    """Explain the shared ranks and name the hardware profile, for a table that is exported without a footer."""
    parts = [track.title]
    if "rank" in track.columns and any(row["tied"] for row in track.rows):
        parts.append("= marks a rank shared within noise")
    profile = track.rows[0]["hardware"]
    if profile and {"memory_mib", "latency_ms", "latency_p95_ms"}.intersection(track.columns):
        parts.append(f"cost of one {table.cost_dataset} image on {profile}")
    return replace(track, title="; ".join(parts))


def format_terminal_table(
    table: BenchmarkTable,
    rows: Rows,
    columns: Sequence[str] | None = None,
    *,
    width: int = MAX_WIDTH,
    max_lines: int | None = MAX_LINES,
    highlight: str | None = None,
    hints: Sequence[str] = (),
) -> str:
    """Format both tracks and their legend, omitting the last rows of the longer track to stay within `max_lines`.

    The entry with the id `highlight` is marked, and never omitted.
    """
    short_rows = [_shorten_row(row, highlight) for row in rows]
    tables = build_track_tables(table, short_rows, columns)
    notes = [LEGEND, *describe_costs(table, rows)]
    if any(row["missing"] for row in rows):
        notes.append(
            "An entry without a rank lacks a dataset or a condition; see `leaderboard --columns name,missing`."
        )
    if columns is None:
        width = min(width, MAX_WIDTH)
        default_columns = ["rank", "entry", *tables[0].columns[1:]]
        _, omitted_columns = fit_table(replace(tables[0], rows=short_rows, columns=default_columns), width)
        shown_columns = [column for column in default_columns if column not in omitted_columns]
        tables = [replace(track, columns=shown_columns) for track in tables]
        notes += describe_omitted_columns(omitted_columns, width)
    footer = wrap_paragraphs([*notes, *hints], width)

    def format_tracks(row_count: int) -> str:
        return "\n\n".join([*(_format_track(track, row_count, width) for track in tables), footer])

    if max_lines is None:
        return format_tracks(len(rows))
    row_counts = range(1, max_lines)
    return format_tracks(find_largest(row_counts, lambda count: len(format_tracks(count).splitlines()), max_lines))


def describe_costs(table: BenchmarkTable, rows: Rows) -> list[str]:
    """Name the hardware profile of the costs in `rows`, and the other profiles."""
    profile = rows[0]["hardware"]
    if profile is None:
        return []
    notes = [f"Costs are those of one {table.cost_dataset} image on {profile}."]
    if other_profiles := [name for name in table.hardware_profiles if name != profile]:
        notes.append(f"--hardware selects another profile: {truncate_list(other_profiles, 3, '; ')}.")
    return notes


def format_entry_standing(table: BenchmarkTable, entry: Entry, width: int = MAX_WIDTH) -> str:
    """Format the track of `entry`, with costs on the hardware that measured it, and then state its rank."""
    profile = next((name for name in table.hardware_profiles if name in entry.costs), None)
    rows = [
        row
        for row in flatten_entries(table, profile)
        if row["entry"] == entry.id or (row["track"] == entry.track and has_dataset_score(table, row))
    ]
    name = f"{entry.id[:SHORT_ID_LENGTH]} ({entry.label})"
    if entry.rank is None:
        standing = f"{name} has no rank in the {entry.track} track: it lacks {', '.join(table.list_missing(entry))}."
    else:
        verb = "shares" if entry.is_tied else "has"
        ranked_count = sum(row["rank"] is not None for row in rows)
        standing = f"{name} {verb} rank {entry.rank} of {ranked_count} in the {entry.track} track."
    return format_terminal_table(table, rows, width=width, highlight=entry.id, hints=[standing])


def _shorten_row(row: Mapping[str, Any], highlight: str | None) -> dict[str, Any]:
    name = row["name"] if len(row["name"]) <= MAX_NAME_LENGTH else f"{row['name'][: MAX_NAME_LENGTH - 3]}..."
    is_highlighted = row["entry"] == highlight
    short_values = {"entry": row["entry"][:SHORT_ID_LENGTH], "name": f"> {name}" if is_highlighted else name}
    return {**row, **short_values, "is_highlighted": is_highlighted}


def _format_track(track: Table, row_count: int, width: int) -> str:
    rows = [row for index, row in enumerate(track.rows) if index < row_count or row["is_highlighted"]]
    text, _ = fit_table(replace(track, rows=rows), width)
    omitted_count = len(track.rows) - len(rows)
    return f"{text}\n... and {omitted_count} more, which `leaderboard --benchmark` lists" if omitted_count else text
