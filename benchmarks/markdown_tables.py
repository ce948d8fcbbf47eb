"""Markdown tables for the docs."""


def format_table(headings: str, rows: list[list[str]], text_column_count: int = 1) -> str:
    """Format a Markdown table. `headings` is separated by `|`, and the leading text columns are left-aligned."""
    names = headings.split("|")
    alignments = ["---" if index < text_column_count else "--:" for index in range(len(names))]
    return "".join(f"| {' | '.join(row)} |\n" for row in (names, alignments, *rows))


def format_difference(difference: float, low: float, high: float) -> str:
    return f"{difference:+.3f} ({low:+.3f} to {high:+.3f})"
