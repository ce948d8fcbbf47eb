"""A video's CSV table with one row per frame, which is written as the frames arrive."""

from collections import Counter, defaultdict
from typing import Any, BinaryIO

from weedbench.results.formatting import format_csv

DECIMALS = 8


class FrameTable:
    """Writes the rows, and keeps only their running totals."""

    def __init__(self, file: BinaryIO) -> None:
        self.frame_count = 0
        self.failed_count = 0
        self.first_error: str | None = None
        self._file = file
        self._empty_row: dict[str, None] = {}
        self._header = ""
        self._pending_rows: list[dict[str, Any]] = []  # the first successful frame determines the columns
        self._sums: defaultdict[str, float] = defaultdict(float)
        self._text_counts: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def add_frame(self, index: int, time_s: float, summary: dict[str, Any]) -> None:
        if not self._header:
            self._write_header(["frame", "time_s", *summary, "error"])
        for column, value in summary.items():
            if isinstance(value, str):
                self._text_counts[column][value] += 1
            else:
                self._sums[column] += value
        self._write_row({"frame": index, "time_s": time_s, **summary})

    def add_failure(self, index: int, time_s: float, message: str) -> None:
        self.failed_count += 1
        self.first_error = self.first_error or message
        self._write_row({"frame": index, "time_s": time_s, "error": message})

    def summarize_frames(self) -> dict[str, Any]:
        """Return the mean of each numeric column and the mode of each text column, over the successful frames."""
        modes = {column: counts.most_common(1)[0][0] for column, counts in self._text_counts.items()}
        means = {column: total / (self.frame_count - self.failed_count) for column, total in self._sums.items()}
        return modes | means

    def _write_header(self, columns: list[str]) -> None:
        self._empty_row = dict.fromkeys(columns)
        empty_line = "," * (len(columns) - 1) + "\n"
        self._header = format_csv([self._empty_row]).removesuffix(empty_line)
        self._file.write(self._header.encode())

    def _write_row(self, row: dict[str, Any]) -> None:
        self.frame_count += 1
        self._pending_rows.append(row)
        if self._header:
            rows = [self._empty_row | pending_row for pending_row in self._pending_rows]
            self._file.write(format_csv(rows, DECIMALS).removeprefix(self._header).encode())
            self._pending_rows.clear()
