"""Follows docs/paper.md, on a small dataset and with a small segmenter."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

import weedbench
from tests.support import REPOSITORY_ROOT, SMALL_DEMO, get_tiny_plugin, patch_profiler

SMALL_FLAGS = ["--data", SMALL_DEMO, "--seg", get_tiny_plugin("Segmenter"), "--steps", "2", "--hardware", "cpu"]


@pytest.mark.slow
def test_tutorial_ends_with_a_cross_validated_table(cli, tmp_path, monkeypatch, capsys):
    patch_profiler(monkeypatch)
    monkeypatch.chdir(tmp_path)
    page = (REPOSITORY_ROOT / "docs/paper.md").read_text("utf-8")
    for language, code in re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL):
        if language != "sh":
            Path(code.split()[1]).write_text(code)
            continue
        for line in code.splitlines():
            command, _, output_name = line.partition(" > ")
            arguments = shlex.split(command)[1:]
            output = cli(*arguments, *(SMALL_FLAGS if arguments[0] == "run" else []))
            if output_name:
                Path(output_name).write_text(output)

    rows = weedbench.leaderboard()
    assert sorted(rows.joint) == [False, False, True]
    assert rows.folds.tolist() == [3, 3, 3]
    assert rows.crop_as_weed.between(0, 1).all()
    table = Path("table.tex").read_text()
    assert r"\label{" in table
    assert f"{rows.miou.max():.3f}" in "".join(re.findall(r"\\textbf\{.*?\}", table))
    capsys.readouterr()
    runpy.run_path("difference.py")
    assert "crop_as_weed" in capsys.readouterr().out
