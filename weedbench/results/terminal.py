"""Tables as text that fits a width. Long names wrap, and the least important columns are omitted."""

import shutil
import textwrap
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence

from weedbench.errors import truncate_list
from weedbench.results.formatting import (
    COLUMN_GAP,
    Table,
    TextColumn,
    align_columns,
    build_text_column,
    collapse_whitespace,
)

DEFAULT_WIDTH = 120
# A detail column, or an optional one, is omitted before a name wraps at fewer characters than these.
DETAIL_TEXT_WIDTH = 32
OPTIONAL_TEXT_WIDTH = 20
MIN_TEXT_WIDTH = 13  # that of a run id


def get_terminal_width() -> int:
    """Return $COLUMNS or the terminal's width, or DEFAULT_WIDTH if the output is not a terminal."""
    return shutil.get_terminal_size((DEFAULT_WIDTH, 0)).columns


def fit_table(table: Table, width: int) -> tuple[str, list[str]]:
    """Return `table` as text, and the columns that were omitted.

    The text exceeds `width` only if the columns that it may not omit do not fit, even with wrapped names.
    """
    columns = {name: build_text_column(table.rows, name) for name in table.columns}
    for names, text_width in ((table.detail_columns, DETAIL_TEXT_WIDTH), (table.optional_columns, OPTIONAL_TEXT_WIDTH)):
        for name in names:
            if _measure_width(columns.values(), text_width) > width:
                columns.pop(name, None)
    text_width = find_largest(range(MIN_TEXT_WIDTH, width), lambda size: _measure_width(columns.values(), size), width)
    body = align_columns(table.rows, list(columns), text_width)
    return f"{wrap_paragraphs([table.title], width)}\n{body}", [name for name in table.columns if name not in columns]


def find_largest(values: range, measure: Callable[[int], int], limit: int) -> int:
    """Return the largest of `values` whose increasing `measure` is at most `limit`, or else the first."""
    return values.start + max(bisect_right(values, limit, key=measure) - 1, 0)


def describe_omitted_columns(columns: Sequence[str], width: int) -> list[str]:
    """Return a sentence that names the `columns`, if there are any."""
    names = truncate_list(list(dict.fromkeys(columns)))
    return [f"Omitted to fit {width} characters, and shown by --columns: {names}."] if columns else []


def wrap_paragraphs(paragraphs: Sequence[str], width: int) -> str:
    return "\n".join(textwrap.fill(collapse_whitespace(text), width, break_on_hyphens=False) for text in paragraphs)


def _measure_width(columns: Iterable[TextColumn], max_text_width: int) -> int:
    return sum(column.wrap(max_text_width).width + len(COLUMN_GAP) for column in columns) - len(COLUMN_GAP)
