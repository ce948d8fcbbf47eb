"""Tables as plain text, CSV and Markdown. User-supplied names are escaped in each format."""

import csv
import html
import io
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from typing import Any

COLUMN_GAP = "  "

Rows = Sequence[Mapping[str, Any]]


@dataclass(frozen=True)
class Table:
    title: str
    rows: Rows
    columns: Sequence[str]
    name: str = "results"  # identifies the table in a document
    directions: Mapping[str, bool] = field(default_factory=dict)  # whether higher is better, by comparable column
    # A narrow terminal may omit these columns, in this order.
    detail_columns: Sequence[str] = ()  # before it wraps a name of ordinary length
    optional_columns: Sequence[str] = ()  # only if wrapping is not enough

    def find_best_cells(self) -> set[tuple[int, str]]:
        """Return the row index and column of each best value. Values that are displayed alike are tied."""
        cells = set()
        for column, higher_is_better in self.directions.items():
            values = {index: row[column] for index, row in enumerate(self.rows) if row.get(column) is not None}
            if column in self.columns and len(values) > 1:
                best_value = max(values.values()) if higher_is_better else min(values.values())
                texts = {value: format_cell({column: value}, column) for value in values.values()}
                cells |= {(index, column) for index, value in values.items() if texts[value] == texts[best_value]}
        return cells


def _format_quantity(value: float, decimals: int = 0) -> str:
    """Format `value` with at least two significant digits, and with decimals only up to three significant digits."""
    if value < 10 ** (1 - decimals):
        return f"{value:.2g}"
    significant_decimals = max(3 - len(str(int(value))), 0)
    return f"{value:,.{min(decimals, significant_decimals)}f}"


def _format_flag(value: bool) -> str:
    return "yes" if value else "no"


# The heading and the value formatter of each column. The default is the column name, and three decimals.
_COLUMN_FORMATS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "miou": ("mIoU", "{:.3f}".format),
    "miou_per_image": ("mIoU per image", "{:.3f}".format),
    "map": ("mAP", "{:.3f}".format),
    "map50": ("mAP50", "{:.3f}".format),
    "dice": ("Dice", "{:.3f}".format),
    "f1": ("F1", "{:.3f}".format),
    "psnr": ("PSNR", "{:.2f}".format),
    "ssim": ("SSIM", "{:.3f}".format),
    "lpips": ("LPIPS", "{:.3f}".format),
    "params": ("params", _format_quantity),
    "macs": ("GMACs", lambda macs: _format_quantity(macs / 1e9, 2)),
    "flops": ("GFLOPs", lambda flops: _format_quantity(flops / 1e9, 2)),
    "gpu_memory_mib": ("GPU MiB", _format_quantity),
    "peak_memory_mib": ("peak MiB", _format_quantity),
    "memory_mib": ("peak MiB", _format_quantity),
    "latency_ms": ("median ms", _format_quantity),
    "latency_p95_ms": ("p95 ms", _format_quantity),
    "interval_low": ("95% interval", "{:.3f}".format),
    "restoration_artifacts": ("restoration artifacts", str),
    "pretrained": ("pretrained", _format_flag),
    "tied": ("tied", _format_flag),
    "joint": ("joint", _format_flag),
    "training_dataset": ("trained on", str),
    "training_hardware": ("training hardware", str),
    "class_map": ("class map", str),
    "teacher_steps": ("teacher steps", "{:,}".format),
    "teacher_macs": ("teacher training GMACs", lambda macs: _format_quantity(macs / 1e9)),
    "teacher_seconds": ("teacher training s", _format_quantity),
}
_CLASS_HEADINGS = {"iou_": "IoU ", "ap50_": "AP50 ", "mean_iou_": "mean IoU ", "mean_ap50_": "mean AP50 "}
_HARDWARE_COLUMN = re.compile(r"(memory_mib|latency_ms)@(.*)", re.DOTALL)  # a cost on one hardware profile
_SCOPED_COLUMN = re.compile(r"([^_/]+)/(.+)")  # a column of one dataset or condition of the benchmark
_FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")  # a spreadsheet evaluates a cell that starts with one of these


def format_heading(column: str) -> str:
    if column in _COLUMN_FORMATS:
        return _COLUMN_FORMATS[column][0]
    if match := _HARDWARE_COLUMN.fullmatch(column):
        return f"{format_heading(match[1])}, {collapse_whitespace(match[2])}"
    if match := _SCOPED_COLUMN.fullmatch(column):
        return f"{match[1]} {format_heading(match[2])}"
    heading = re.sub(f"^({'|'.join(_CLASS_HEADINGS)})", lambda match: _CLASS_HEADINGS[match[0]], column)
    return collapse_whitespace(heading.replace("@", " @", 1))  # lets the suffix of a metric column wrap


def format_cell(row: Mapping[str, Any], column: str) -> str:
    """Format one value, with its standard deviation if the row has one. A missing value is a dash."""
    value = row.get(column)
    if value is None:
        return "-"
    format_value: Callable[[Any], str] = "{:.3f}".format if isinstance(value, float) else str
    quantity = match[1] if (match := _HARDWARE_COLUMN.fullmatch(column)) else column
    if quantity in _COLUMN_FORMATS:
        format_value = _COLUMN_FORMATS[quantity][1]
    if upper_bound_column := get_upper_bound_column(column):
        return f"{format_value(value)} to {format_value(row[upper_bound_column])}"
    if column == "rank" and row.get("tied"):
        return f"={value}"
    text = collapse_whitespace(format_value(value))
    standard_deviation = row.get(f"{column}_sd")
    return f"{text} ± {format_value(standard_deviation)}" if standard_deviation else text


def get_upper_bound_column(column: str) -> str | None:
    """Return the column whose value the cells of `column` also show, if `column` is an interval's lower bound."""
    return column.removesuffix("low") + "high" if column.rpartition("/")[2] == "interval_low" else None


def omit_upper_bounds(columns: Sequence[str]) -> list[str]:
    upper_bound_columns = set(map(get_upper_bound_column, columns))
    return [column for column in columns if column not in upper_bound_columns]


def find_nonempty_columns(rows: Rows, columns: Sequence[str]) -> list[str]:
    """Return the distinct `columns` that have a value in at least one row."""
    return [column for column in dict.fromkeys(columns) if any(row.get(column) is not None for row in rows)]


def find_text_columns(rows: Rows, columns: Sequence[str]) -> set[str]:
    """Return the `columns` that hold a string in at least one row. Tables align them to the left."""
    return {column for column in columns if any(isinstance(row.get(column), str) for row in rows)}


def format_text_table(rows: Rows, columns: Sequence[str]) -> str:
    """Format an aligned table of those `columns` that are not empty."""
    return align_columns(rows, find_nonempty_columns(rows, columns))


def align_columns(rows: Rows, columns: Sequence[str], max_text_width: int | None = None) -> str:
    """Format an aligned table. A text that is longer than `max_text_width` wraps."""
    text_columns = [build_text_column(rows, column).wrap(max_text_width) for column in columns]
    heading_height = max((len(column.heading) for column in text_columns), default=0)
    cell_rows = [
        [[""] * (heading_height - len(column.heading)) + column.heading for column in text_columns],
        [["-" * column.width] for column in text_columns],
        *zip(*(column.cells for column in text_columns), strict=True),
    ]
    lines = [line for cells in cell_rows for line in zip_longest(*cells, fillvalue="")]
    return "\n".join(COLUMN_GAP.join(map(TextColumn.align, text_columns, line)).rstrip() for line in lines)


@dataclass(frozen=True)
class TextColumn:
    """The lines of a column's heading, and those of each of its cells."""

    heading: list[str]
    cells: list[list[str]]
    is_text: bool

    @cached_property
    def width(self) -> int:
        return max(len(line) for lines in (self.heading, *self.cells) for line in lines)

    def align(self, line: str) -> str:
        return line.ljust(self.width) if self.is_text else line.rjust(self.width)

    def wrap(self, max_width: int | None) -> "TextColumn":
        """Wrap the heading, and the cells if they are text."""
        if max_width is None or self.width <= max_width:
            return self
        cells = [wrap_label(line, max_width) for (line,) in self.cells] if self.is_text else self.cells
        heading = [part for line in self.heading for part in wrap_label(line, max_width)]
        return TextColumn(heading, cells, self.is_text)


def build_text_column(rows: Rows, column: str) -> TextColumn:
    """A heading of several words wraps if it is wider than its cells."""
    cells = [re.sub(r"[\x00-\x1f\x7f]", "?", format_cell(row, column)) for row in rows]
    heading = format_heading(column)
    should_wrap = " " in heading.strip() and len(heading) > max(map(len, cells))
    heading_lines = heading.split(" ", 1) if should_wrap else [heading]
    return TextColumn(heading_lines, [[cell] for cell in cells], bool(find_text_columns(rows, [column])))


def wrap_label(text: str, width: int) -> list[str]:
    """Break `text` into lines of at most `width` characters, after the separators of its options where possible."""
    if len(text) <= width:
        return [text]
    lines = [""]
    for part in re.findall(rf"[^:,= ]{{1,{width - 1}}}[:,= ]?|[:,= ]", text):
        if lines[-1] and len((lines[-1] + part).rstrip()) > width:
            lines.append("")
        lines[-1] += part
    return [line.strip() for line in lines]


def format_titled_text_table(table: Table) -> str:
    return f"{table.title}\n{align_columns(table.rows, table.columns)}"


def format_markdown_table(table: Table) -> str:
    rows, columns = table.rows, table.columns
    text_columns = find_text_columns(rows, columns)
    lines = [
        [_escape_markdown(format_heading(column)) for column in columns],
        ["---" if column in text_columns else "--:" for column in columns],
        *([_escape_markdown(format_cell(row, column)) for column in columns] for row in rows),
    ]
    heading = f"### {_escape_markdown(collapse_whitespace(table.title))}"
    return "\n".join([heading, "", *(f"| {' | '.join(line)} |" for line in lines)])


def format_csv(rows: Rows, decimals: int = 6) -> str:
    """Format every column of `rows`, with floats rounded to `decimals` and formulas escaped."""

    def convert_value(value: Any) -> Any:
        if isinstance(value, str) and value.startswith(_FORMULA_PREFIXES):
            return f"'{value}"
        return round(value, decimals) if isinstance(value, float) else value

    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines: list[Sequence[Any]] = [columns, *([row.get(column) for column in columns] for row in rows)]
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows([map(convert_value, line) for line in lines])
    return buffer.getvalue()


def collapse_whitespace(text: str) -> str:
    return " ".join(text.split())


def _escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]|~$!#])", r"\\\1", html.escape(text, quote=False))
