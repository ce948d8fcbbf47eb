import csv

import pytest

from tests.support.records import MARKUP_NAME
from weedbench.results import formatting
from weedbench.results.formatting import Table

ROWS = [{"name": MARKUP_NAME}]


def test_csv_escapes_formula():
    assert list(csv.DictReader(formatting.format_csv(ROWS).splitlines())) == [{"name": f"'{MARKUP_NAME}"}]


def test_csv_rounds_to_decimals():
    assert formatting.format_csv([{"a": 0.126, "b": None}], decimals=2) == "a,b\n0.13,\n"


def test_markdown_escapes_html_and_special_characters():
    last_line = formatting.format_markdown_table(Table("title", ROWS, ["name"])).splitlines()[-1]
    assert last_line == r"| =&lt;img src=x onerror=document.title=1&gt;\$\\bad{\_&amp;\| |"


def test_markdown_keeps_multiline_value_in_one_row():
    assert formatting.format_markdown_table(Table("title", [{"a": "x|y\nz"}], ["a"])).splitlines()[-1] == r"| x\|y z |"


def test_text_table_omits_empty_column():
    assert formatting.format_text_table([{"a": 1, "b": None}], ["a", "b"]) == "a\n-\n1"


@pytest.mark.parametrize(
    ("row", "column", "expected"),
    [
        ({"miou": None}, "miou", "-"),
        ({"miou": 0.5, "miou_sd": 0.01}, "miou", "0.500 ± 0.010"),
        ({"interval_low": 0.1, "interval_high": 0.2}, "interval_low", "0.100 to 0.200"),
        ({"macs": 1_200_000}, "macs", "0.0012"),
    ],
)
def test_format_cell(row, column, expected):
    assert formatting.format_cell(row, column) == expected
