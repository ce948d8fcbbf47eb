import json
import shlex

import pytest
from click.testing import CliRunner

from tests.experiment.helpers import SEGMENTER, read_records
from tests.support import SMALL_DEMO, get_tiny_plugin, patch_profiler
from weedbench.cli import main

pytestmark = pytest.mark.slow


@pytest.fixture
def run_command(tmp_path, monkeypatch):
    """Return the arguments of a very small `weedbench run` with private directories."""
    patch_profiler(monkeypatch)
    return ["run", "--data", SMALL_DEMO, "--steps", "2", "--out", f"{tmp_path}/out", "--cache", f"{tmp_path}/cache"]


def test_run_suggests_same_experiment_on_real_data(cli, run_command):
    experiment = ["--seg", SEGMENTER, "--scheme", "augmented-blurred", "--blur", "linear:angle=90", "--clahe"]
    last_line = cli(*run_command, *experiment).splitlines()[-1]
    assert shlex.split(last_line) == ["weedbench", "run", *experiment, "--data", "cwfid"]


def test_run_prints_rows_to_stdout_and_log_to_stderr(run_command, tmp_path):
    result = CliRunner().invoke(main, [*run_command, "--seg", SEGMENTER, "--scheme", "sharp-sharp", "--json"])
    (record,) = read_records(tmp_path / "out")
    assert [row["run"] for row in json.loads(result.stdout)] == [record.run]
    assert result.stderr != ""


def test_run_with_failed_row_prints_other_rows_and_exits_with_error(cli, run_command):
    deblurrers = ["--deblur", get_tiny_plugin("Deblurrer", "fault=nan"), "--deblur", "unsharp"]
    rows = cli(*run_command, *deblurrers, "--json", status=1)
    assert [row["deblurrer"] for row in rows] == ["none", "unsharp"]


def test_dry_run_prints_every_stage(cli, run_command):
    command = [*run_command, "--seg", SEGMENTER, "--scheme", "sharp-sharp", "--dry-run"]
    assert cli(*command).count("to run") == len(cli(*command, "--json")) > 0
