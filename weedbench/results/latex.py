"""Tables as LaTeX. They need the packages booktabs and graphicx, and compile with any engine."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence

from weedbench.results.formatting import (
    Table,
    collapse_whitespace,
    find_text_columns,
    format_cell,
    format_heading,
    wrap_label,
)

MAX_LINES_PER_FLOAT = 36  # a float cannot break across pages
MAX_CELL_WIDTH = 22  # in characters; a longer text wraps
MAX_HEADING_WIDTH = 7

_ESCAPES = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\`{}",
    **{character: f"{{{character}}}" for character in "[]*"},
    **{character: f"\\{character}" for character in "&%$#_{}"},
}
# The letters beyond ASCII that pdfLaTeX can typeset in its default font encoding.
_ACCENTED_LETTERS = (
    "ÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØÙÚÛÜÝßàáâãäåæçèéêëìíîïñòóôõöøùúûüýÿĆćČčĎďĚěĞğİıŁłŃńŇňŐőŒœŘřŚśŞşŠšŤťŮůŰűŹźŻżŽž"
)


def format_latex_table(table: Table) -> str:
    """Format `table` as one float, or as several if it is too long for a page."""
    text_columns = find_text_columns(table.rows, table.columns)
    best_cells = table.find_best_cells()
    floats: list[list[str]] = [[]]
    line_count = 0
    for index, row in enumerate(table.rows):
        cell_lines = {column: wrap_label(format_cell(row, column), MAX_CELL_WIDTH) for column in table.columns}
        height = max(map(len, cell_lines.values()))
        if line_count and line_count + height > MAX_LINES_PER_FLOAT:
            floats.append([])
            line_count = 0
        line_count += height
        cells = {column: _stack_lines(map(escape_latex, lines), "t", "l") for column, lines in cell_lines.items()}
        floats[-1].append(
            _join_cells(rf"\textbf{{{cell}}}" if (index, name) in best_cells else cell for name, cell in cells.items())
        )

    alignments = ["l" if column in text_columns else "r" for column in table.columns]
    header = _join_cells(_format_heading(table, *pair) for pair in zip(table.columns, alignments, strict=True))
    caption = f"{escape_latex(table.title)}.{' The best value of each column is bold.' if best_cells else ''}"
    label = "tab:" + re.sub(r"[^a-z0-9]+", "-", table.name.lower()).strip("-")
    parts = [_format_float(caption, label, alignments, header, floats[0])]
    for number, body in enumerate(floats[1:], 2):
        parts.append(
            _format_float(rf"Table~\ref{{{label}}}, continued.", f"{label}-{number}", alignments, header, body)
        )
    return "\n\n".join(parts)


def escape_latex(text: str) -> str:
    text = unicodedata.normalize("NFC", collapse_whitespace(text))
    return re.sub(r"-(?=-)", "-{}", "".join(map(_escape_character, text)))  # `--` is a ligature


def _escape_character(character: str) -> str:
    if not character.isprintable():
        return "?"
    if character in _ESCAPES or character.isascii() or character in _ACCENTED_LETTERS:
        return _ESCAPES.get(character, character)
    # Only XeLaTeX and LuaLaTeX define \Umathchar. pdfLaTeX would stop at the character, so it prints the code point.
    return rf"\ifdefined\Umathchar {character}\else(U+{ord(character):04X})\fi{{}}"


def _format_float(caption: str, label: str, alignments: Sequence[str], header: str, body: Sequence[str]) -> str:
    lines = [
        r"\begin{table}[htbp] % needs \usepackage{booktabs,graphicx}",
        r"\centering",
        rf"\caption{{{caption}}}",
        rf"\label{{{label}}}",
        r"\smallskip\small\setlength{\tabcolsep}{3pt}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{''.join(alignments)}}}",
        r"\toprule",
        header,
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines)


def _format_heading(table: Table, column: str, alignment: str) -> str:
    heading = format_heading(column).replace("_", " ")
    width = max(MAX_HEADING_WIDTH, *(len(format_cell(row, column)) for row in table.rows))
    lines = [escape_latex(line) for line in textwrap.wrap(heading, width, break_long_words=False)]
    if column in table.directions:
        lines[-1] += r"\,$\uparrow$" if table.directions[column] else r"\,$\downarrow$"
    return _stack_lines(lines, "b", alignment)


def _stack_lines(lines: Iterable[str], position: str, alignment: str) -> str:
    first_line, *other_lines = lines
    if not other_lines:
        return first_line
    body = r"\\".join([first_line, *other_lines])
    return rf"\begin{{tabular}}[{position}]{{@{{}}{alignment}@{{}}}}{body}\end{{tabular}}"


def _join_cells(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"
