import re
import shutil
import subprocess

import pytest

from tests.support.records import MARKUP_NAME, create_record, write_store
from weedbench.api.results import format_leaderboard
from weedbench.results.formatting import Table
from weedbench.results.latex import escape_latex, format_latex_table


def list_bold_cells(latex):
    return re.findall(r"\\textbf\{(.*?)\}", latex)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("$\\bad{_&|", r"\$\textbackslash{}bad\{\_\&\textbar{}"), ("a--b", "a-{}-b"), ("Rübe\n5%", r"Rübe 5\%")],
)
def test_escape_latex(text, expected):
    assert escape_latex(text) == expected


@pytest.mark.parametrize(
    ("values", "higher_is_better", "expected"),
    [
        ([0.1, 0.3, None], True, ["0.300"]),
        ([0.1, 0.3, None], False, ["0.100"]),
        ([0.3001, 0.2, 0.3004], True, ["0.300", "0.300"]),
        ([0.1, None], True, []),
    ],
)
def test_best_values_are_bold(values, higher_is_better, expected):
    table = Table("title", [{"score": value} for value in values], ["score"], directions={"score": higher_is_better})
    assert list_bold_cells(format_latex_table(table)) == expected


def test_each_ranking_group_has_its_own_label_and_best_value(tmp_path):
    options = [("a", "wind", 10.0), ("b", "wind", 20.0), ("a", "linear", 30.0), ("b", "linear", 40.0)]
    write_store(tmp_path, *(create_record(model=name, blur=blur, latency_ms=ms) for name, blur, ms in options))
    latex = format_leaderboard(tmp_path, format="latex", columns="model,latency_ms")
    assert sorted(list_bold_cells(latex)) == ["10", "30"]
    assert len(set(re.findall(r"\\label\{.*\}", latex))) == 2


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on the PATH")
def test_wide_and_long_tables_compile_and_fit_page(tmp_path):
    models = [MARKUP_NAME, 'a--b"%#~^` ą λ 草\x7f', "[x]", "*", "z" * 90, *(f"m{index}" for index in range(50))]
    write_store(tmp_path / "results", *(create_record(dataset="Rübe 草 #_%", model=model) for model in models))
    tables = [
        format_leaderboard(tmp_path / "results", format="latex", columns=columns, where=where)
        for columns, where in [("miou,model", None), (None, {"model": "?[!0-9]*"})]
    ]
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text("\n".join([preamble, *tables, r"\end{document}"]), "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace", check=False)
    assert result.returncode == 0, result.stdout
    assert not re.search("Overfull|Float too large", result.stdout)
