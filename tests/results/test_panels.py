import subprocess

import pytest

import weedbench
from tests.support.records import create_record, write_store
from weedbench.results.panels import PANELS_FILENAME, RunPanels, read_panels, write_panels
from weedbench.results.store import ResultStore

PANELS = RunPanels(samples=[], legend={"weed": (1, 2, 3)})


def test_merge_copies_panels_and_git_ignores_both_copies(tmp_path):
    record = create_record()
    write_panels(write_store(tmp_path / "source", record).get_figure_directory(record.run), PANELS)
    weedbench.merge(tmp_path / "source", records=tmp_path / "target")
    assert read_panels(ResultStore(tmp_path / "target").get_figure_directory(record.run)) == PANELS
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    untracked_paths = subprocess.check_output(["git", "status", "--porcelain", "-uall"], cwd=tmp_path, text=True)
    assert "target/records/" in untracked_paths
    assert "pictures" not in untracked_paths


def test_damaged_panels_are_reported_with_their_path(tmp_path):
    (tmp_path / PANELS_FILENAME).write_text("{")
    with pytest.raises(weedbench.WeedbenchError, match=PANELS_FILENAME):
        read_panels(tmp_path)
