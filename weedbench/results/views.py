"""What `weedbench leaderboard` prints: the benchmark, all ordinary rows, or by default the one that applies."""

import logging
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from weedbench.errors import create_unknown_name_error
from weedbench.results import benchmark_layout, formatting, layout
from weedbench.results.benchmark_columns import expand_columns, has_dataset_score
from weedbench.results.benchmark_table import BenchmarkTable, build_benchmark_table
from weedbench.results.best import build_best_table, select_dataset_rows
from weedbench.results.columns import flatten_row, parse_columns, select_columns, split_column_names
from weedbench.results.formatting import Rows, Table
from weedbench.results.latex import format_latex_table
from weedbench.results.query import NoMatchError, Query, select_entry_columns, select_entry_rows, select_rows
from weedbench.results.quoted import load_quoted_rows
from weedbench.results.rows import Row, build_row
from weedbench.results.schema import Record
from weedbench.results.terminal import DEFAULT_WIDTH, describe_omitted_columns, fit_table, wrap_paragraphs

logger = logging.getLogger(__name__)

TABLE_FORMATTERS = {
    "text": formatting.format_titled_text_table,
    "markdown": formatting.format_markdown_table,
    "latex": format_latex_table,
}
FORMATS = (*TABLE_FORMATTERS, "csv")
BEST_LEGEND = "ties is the number of other entries that meet the limits and are within noise of the best."


@dataclass(frozen=True)
class LeaderboardView:
    records: Sequence[Record]
    query: Query
    output_format: str = "text"
    has_quoted_tables: bool = True
    width: int | None = None  # to which text is fitted

    def __post_init__(self) -> None:
        if self.output_format not in FORMATS:
            raise create_unknown_name_error("format", self.output_format, FORMATS)

    @cached_property
    def table(self) -> BenchmarkTable:
        return build_benchmark_table(self.records)

    def list_flat_rows(self, benchmark: bool) -> Rows:
        """Return the rows of the DataFrame, the JSON and the CSV."""
        if benchmark:
            return select_entry_columns(select_entry_rows(self.table, self.query), self.query.columns)
        return select_columns(select_rows(self.records, self.query), self.query.columns)

    def format_default(self) -> str:
        """Format the benchmark, unless it has no scores or the query is one for ordinary rows."""
        if self.output_format == "csv":
            return self.format_rows()
        if self._is_benchmark_query():
            return self._format_best_of_all() if self.query.best else self._format_overview()
        return self._format_best_rows(self.records) if self.query.best else self.format_rows()

    def format_rows(self) -> str:
        if self.output_format == "csv":
            return formatting.format_csv(self.list_flat_rows(benchmark=False))
        return self._format_ranking_tables(select_rows(self.records, self.query))

    def format_benchmark(self) -> str:
        if self.output_format == "csv":
            return formatting.format_csv(self.list_flat_rows(benchmark=True))
        rows = select_entry_rows(self.table, self.query)
        return self._format_best_entries(rows) if self.query.best else self._format_tracks(rows)

    def _is_benchmark_query(self) -> bool:
        """A query is one for ordinary rows if it filters them, or names a column that only they have."""
        query = self.query
        if query.where or query.per_seed or not self.table.has_scores:
            return False
        names = {*(split_column_names(query.columns) if query.columns else []), *filter(None, [query.sort])}
        other_names = names.difference(select_entry_rows(self.table, Query(best=query.best))[0])
        row_columns = (name for record in self.records for name in flatten_row(build_row(record)))
        return not other_names or other_names.isdisjoint(row_columns)

    def _format_overview(self) -> str:
        """Format the benchmark within its line limit, and say how to reach everything else."""
        rows = select_entry_rows(self.table, self.query)
        scored_rows = [row for row in rows if self.query.columns or has_dataset_score(self.table, row)] or rows
        hints = [
            "`--columns 'name,DATASET/*'` shows conditions and classes; `weedbench compare A B` tests two entries."
        ]
        if unscored_count := len(rows) - len(scored_rows):
            hints.append(f"Entries with no complete dataset: {unscored_count}. --benchmark lists them.")
        if other_records := [record for record in self.records if record.run not in self.table.runs]:
            newest = max(other_records, key=lambda record: record.created)
            example = shlex.quote(f"dataset={newest.spec.dataset}")
            hints.append(f"Runs outside the benchmark: {len(other_records)}. Show them with --all or --where {example}")
        return self._format_tracks(scored_rows, benchmark_layout.MAX_LINES, hints)

    def _format_tracks(self, rows: Rows, max_lines: int | None = None, hints: Sequence[str] = ()) -> str:
        columns = self._expand_entry_columns(rows)
        if self.output_format != "text":
            return self._export_entry_tables(benchmark_layout.build_track_tables(self.table, rows, columns))
        width = self.width or DEFAULT_WIDTH
        text = benchmark_layout.format_terminal_table(
            self.table, rows, columns, width=width, max_lines=max_lines, hints=hints
        )
        return text + "\n"

    def _format_best_entries(self, rows: Rows) -> str:
        columns = self._expand_entry_columns(rows)
        best_table = build_best_table(self.table, rows, columns)
        if self.output_format != "text":
            return self._export_entry_tables([best_table])
        width = self.width or DEFAULT_WIDTH
        text, omitted_columns = fit_table(best_table, width)
        notes = [
            *([] if columns else [BEST_LEGEND]),
            *benchmark_layout.describe_costs(self.table, rows),
            *describe_omitted_columns(omitted_columns, width),
        ]
        return f"{text}\n\n{wrap_paragraphs(notes, width)}\n"

    def _expand_entry_columns(self, rows: Rows) -> list[str] | None:
        return None if self.query.columns is None else expand_columns(self.query.columns, rows)

    def _export_entry_tables(self, tables: Sequence[Table]) -> str:
        return self._format_tables([benchmark_layout.add_legend_to_title(self.table, table) for table in tables])

    def _format_best_of_all(self) -> str:
        """Format the best entry for each dataset of the benchmark, then the best row of each other dataset."""
        scored_datasets = {dataset for entry in self.table.entries for dataset in entry.dataset_scores}
        other_records = [record for record in self.records if record.spec.dataset not in scored_datasets]
        other_text = ""
        if other_records and self.query.columns is None and self.query.sort is None:
            with suppress(NoMatchError):
                other_text = self._format_best_rows(other_records)
        try:
            return "\n".join(filter(None, [self.format_benchmark(), other_text]))
        except NoMatchError as error:
            if not other_text:
                raise
            logger.warning("%s", error)
            return other_text

    def _format_best_rows(self, records: Sequence[Record]) -> str:
        all_rows = select_rows(records, Query(where=self.query.where, per_seed=True))
        return self._format_ranking_tables(select_dataset_rows(select_rows(records, self.query), all_rows))

    def _format_ranking_tables(self, rows: Sequence[Row]) -> str:
        query = self.query
        names = None if query.columns is None else parse_columns(query.columns, rows)
        tables = layout.build_ranking_tables(layout.split_ranking_groups(rows), names, self.output_format == "latex")
        if self.has_quoted_tables and not (query.best or query.has_cost_limit):
            tables += layout.build_quoted_tables(load_quoted_rows([row.dataset for row in rows]), names)
        return self._format_tables(tables)

    def _format_tables(self, tables: Sequence[Table]) -> str:
        if self.output_format != "text" or self.width is None:
            return "\n\n".join(map(TABLE_FORMATTERS[self.output_format], tables)) + "\n"
        fitted_tables = [fit_table(layout.abbreviate_hardware(table), self.width) for table in tables]
        notes = describe_omitted_columns([name for _, names in fitted_tables for name in names], self.width)
        return (
            "\n\n".join(filter(None, [*(text for text, _ in fitted_tables), wrap_paragraphs(notes, self.width)])) + "\n"
        )
