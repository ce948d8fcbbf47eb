"""Scores quoted from papers. They are never ranked with measured rows."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

QUOTED_PATH = Path(__file__).with_name("quoted.csv")


def load_quoted_rows(datasets: Sequence[str], task: str | None = None) -> list[dict[str, Any]]:
    """Read the quoted rows of `datasets`, ignoring dataset options, for one `task` or for all."""
    names = {dataset.partition(":")[0] for dataset in datasets}
    with QUOTED_PATH.open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["dataset"] in names and task in (None, row["task"])]
    return [{column: _parse_cell(text) for column, text in row.items()} for row in rows]


def _parse_cell(text: str) -> float | str | None:
    return float(text) if text.replace(".", "").isdigit() else text or None
