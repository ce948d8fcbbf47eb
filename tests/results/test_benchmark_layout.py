from dataclasses import replace

import pytest

from tests.support.benchmark import create_entry_records
from weedbench.results.benchmark_columns import flatten_entries
from weedbench.results.benchmark_layout import format_entry_standing, format_terminal_table
from weedbench.results.benchmark_table import build_benchmark_table


@pytest.fixture(scope="module")
def table():
    """80 entries in each track, with long names and large costs."""
    records = [*create_entry_records(model="unet", gmacs=16_000), *create_entry_records(deblurrer="unsharp")]
    table = build_benchmark_table(records)
    entries = [
        replace(entry, id=f"e{entry.track[0]}{index:04}", rank=index + 1, deblurrer="net:" + "width=8," * index)
        for entry in table.entries
        for index in range(80)
    ]
    return replace(table, entries=tuple(entries))


@pytest.mark.parametrize("width", [80, 120, 200])
def test_terminal_table_stays_within_limits(table, width):
    text = format_terminal_table(table, flatten_entries(table, "EPYC"), width=width)
    assert len(text.splitlines()) <= 50
    assert max(map(len, text.splitlines())) <= min(width, 120)
    assert text.count("uav-sorghum") == 2
    assert "160,000" in text
    assert ("GMACs" in text) == (width >= 120)


def test_standing_shows_entry_beyond_line_limit(table):
    text = format_entry_standing(table, table.entries[78])
    assert len(text.splitlines()) <= 50
    assert "79  ep0078  > net:" in text
    assert "rank 79 of 80" in " ".join(text.split())
