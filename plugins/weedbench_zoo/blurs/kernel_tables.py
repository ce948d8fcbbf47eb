"""Read a kernel from a text table, as NumPy, pandas and spreadsheets save it."""

import csv
import re
from itertools import dropwhile
from pathlib import Path

import numpy as np

from weedbench import InvalidFileError, read_text_file
from weedbench_zoo.blurs.kernels import Kernel

_NUMBER = re.compile(r"[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|nan|inf)", re.IGNORECASE)
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/[AV]).*")  # except spreadsheet errors, such as #DIV/0! and #N/A
_GROUPED_INTEGER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")

_Rows = dict[int, list[str]]  # the cells by line number


def read_kernel_table(file: Path) -> Kernel:
    """Read rows of numbers with decimal points or commas. Titles, headers and row labels are skipped."""
    lines = [_COMMENT.sub("", line).strip() for line in read_text_file(file).splitlines()]
    delimiter = _detect_delimiter(lines)
    rows = _remove_labels(_split_lines(lines, delimiter))
    if not rows:
        raise InvalidFileError(file, "contains no row of numbers")
    _check_cells(file, rows)
    _check_decimal_marks(file, rows, delimiter)
    kernel = np.array([[float(cell.replace(",", ".")) for cell in cells] for cells in rows.values()])
    return _remove_column_numbers(file, kernel, min(rows))


def _detect_delimiter(lines: list[str]) -> str:
    """Detect the delimiter in the last line with a digit, since a title may contain any punctuation."""
    line = next((line for line in reversed(lines) if re.search(r"\d", line)), "")
    if delimiter := re.search(r"[;|]", line):
        return delimiter[0]
    return " " if re.search(r"[^,\s]\s+[^,\s]", line) else ","


def _split_lines(lines: list[str], delimiter: str) -> _Rows:
    """Split the non-empty lines into cells, without trailing empty cells."""
    rows = {}
    for line_number, line in enumerate(lines, 1):
        text = " ".join(line.split()).rstrip(delimiter + " ")
        cells = [cell.strip() for cell in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))]
        if any(cells):
            rows[line_number] = cells
    return rows


def _remove_labels(rows: _Rows) -> _Rows:
    """Remove the title and header rows, and a first column that is empty or holds row labels."""
    last_row = next(reversed(rows.values()), [])
    body = dict(dropwhile(lambda item: _is_heading(item[1], last_row), rows.items()))
    has_index_column = any(
        _is_index_header(cells, last_row) for line_number, cells in rows.items() if line_number not in body
    )
    if has_index_column or not any(re.match(r"[-+.,\d]", cells[0]) for cells in body.values()):
        return {line_number: cells[1:] for line_number, cells in body.items()}
    return body


def _is_heading(cells: list[str], last_row: list[str]) -> bool:
    """Check for a title or header. A row of full length with a mistyped number is neither."""
    if _is_index_header(cells, last_row):
        return True
    is_text = not _NUMBER.fullmatch(cells[0]) and any(cell[:1].isalpha() for cell in cells)
    return is_text and (len(cells) != len(last_row) or not any(map(_NUMBER.fullmatch, cells)))


def _is_index_header(cells: list[str], last_row: list[str]) -> bool:
    """Check for column names or consecutive column numbers after the empty corner above a column of row labels."""
    corner, *labels = cells
    if corner or not last_row[0] or len(cells) != len(last_row):
        return False
    if all(re.fullmatch(r"-?\d+", label) for label in labels):
        numbers = [int(label) for label in labels]
        return numbers[0] <= 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    return not any(map(_NUMBER.fullmatch, labels))


def _check_cells(file: Path, rows: _Rows) -> None:
    column_count = len(rows[min(rows)])
    for line_number, cells in rows.items():
        for cell in cells:
            if not _NUMBER.fullmatch(cell):
                raise InvalidFileError(file, f"expected a number such as 0.25 or 0,25, got {cell!r}", line_number)
        if len(cells) != column_count:
            cause = (
                f"has {len(cells)} values, but line {min(rows)} has {column_count}; "
                "fill every cell, and separate values that have decimal commas with semicolons"
            )
            raise InvalidFileError(file, cause, line_number)


def _check_decimal_marks(file: Path, rows: _Rows, delimiter: str) -> None:
    """Raise if a point or comma could also separate thousands, or if the delimiter could be a decimal comma."""
    marked = {cell: line_number for line_number, cells in rows.items() for cell in cells if re.search("[.,]", cell)}
    decimal_marks = {mark for cell in marked if not _GROUPED_INTEGER.fullmatch(cell) for mark in ".," if mark in cell}
    if not decimal_marks and delimiter != ";":
        decimal_marks = {"."}
    for cell, line_number in marked.items():
        if _GROUPED_INTEGER.fullmatch(cell) and cell[-4] not in decimal_marks:
            cause = f"{cell[-4]!r} in {cell} could be a decimal mark or a thousands separator"
            raise InvalidFileError(file, f"{cause}; remove it, or write four decimals", line_number)
    if delimiter == "," and all(re.fullmatch(r"0,\d+(,0,\d+)*", ",".join(cells)) for cells in rows.values()):
        decimal_sum = sum(float(f"0.{cell}") for cells in rows.values() for cell in cells[1::2])
        if abs(decimal_sum - 1) < 0.05:
            cause = "the commas could be separators or decimal marks; write the values with decimal points"
            raise InvalidFileError(file, cause, min(rows))


def _remove_column_numbers(file: Path, kernel: Kernel, line_number: int) -> Kernel:
    """Remove a header of column numbers above a normalized kernel, which pandas writes by default."""
    row_count, column_count = kernel.shape
    counts_columns = column_count > 2 and kernel[0, 0] in (0, 1) and (np.diff(kernel[0]) == 1).all()
    if counts_columns and 0 < kernel[1:].sum() < 1.05 and (kernel[1:] % 1).any():
        return kernel[1:]
    if counts_columns and row_count == column_count + 1:
        cause = "this row could hold column numbers or weights; remove it, or append a row of zeros to keep it"
        raise InvalidFileError(file, cause, line_number)
    return kernel
