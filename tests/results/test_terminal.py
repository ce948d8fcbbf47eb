import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from weedbench.results.formatting import Table, wrap_label
from weedbench.results.terminal import fit_table

ROW = {"model": "unet:" + "width=8," * 4, "score": 0.5, "detail": 0.25, "cost": 0.75}
TABLE = Table("title", [ROW], list(ROW), detail_columns=["detail"], optional_columns=["cost"])


@pytest.mark.parametrize(
    ("width", "expected_omitted", "line_count"),
    [(59, [], 4), (51, [], 5), (50, ["detail"], 5), (30, ["detail", "cost"], 5)],
)
def test_table_wraps_names_and_omits_columns_in_order(width, expected_omitted, line_count):
    text, omitted = fit_table(TABLE, width)
    assert max(map(len, text.splitlines())) <= width
    assert (omitted, len(text.splitlines())) == (expected_omitted, line_count)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.text("ab:,= ", max_size=60), st.integers(2, 20))
def test_wrapped_label_fits_and_keeps_its_characters(text, width):
    lines = wrap_label(text, width)
    assert max(map(len, lines)) <= width
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")
