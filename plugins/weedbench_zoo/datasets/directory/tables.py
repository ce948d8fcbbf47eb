"""CSV and TSV files, as programs and spreadsheets write them."""

import csv
import io
import unicodedata
from pathlib import Path

from weedbench import InvalidFileError, read_text_file

TABLE_SUFFIXES = (".csv", ".tsv")
DELIMITERS = ",;\t|"
MAX_INSPECTED_LINES = 50


def read_table(path: Path) -> dict[int, list[str]]:
    """Return the stripped cells of each non-empty row, by line number."""
    text = unicodedata.normalize("NFC", read_text_file(path))
    lines = text.splitlines()[:MAX_INSPECTED_LINES]
    # The delimiter occurs in the most lines. A comma loses a tie, since it may be a decimal mark.
    delimiter = max(reversed(DELIMITERS), key=lambda candidate: sum(candidate in line for line in lines))
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows = {}
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                rows[reader.line_num] = cells
    except csv.Error as error:
        raise InvalidFileError(path, f"not valid CSV: {error}", reader.line_num) from error
    return rows
