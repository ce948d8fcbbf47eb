import json

import pandas as pd
import pytest

from tests.experiment.helpers import DEBLURRER, SEGMENTER, list_trained_labels, read_records
from tests.support import files, get_tiny_plugin
from weedbench import RowsFailed

pytestmark = pytest.mark.slow


def test_schemes_share_trainings(run):
    run(deblur=DEBLURRER, seg=SEGMENTER)
    assert sorted(list_trained_labels(run)) == ["tiny.Deblurrer", *["tiny.Segmenter"] * 3]


def test_runs_of_suite_share_trainings(run, tmp_path):
    tables = "[[runs]]\ndeblur = 'unsharp'\n[[runs]]\ndeblur = 'none'\n"
    suite = files.write_text(tmp_path / "suite.toml", f"scheme = 'sharp-restored'\nsteps = 50\n{tables}")
    table = run(suite=suite, seg=SEGMENTER, steps=2)
    assert list(table.deblurrer) == ["unsharp", "none"]
    assert list(table.model_steps) == [2, 2]
    assert list_trained_labels(run).count("tiny.Segmenter") == 1


def test_rerun_computes_and_writes_nothing(run, tmp_path):
    expected = run(deblur=DEBLURRER, seg=SEGMENTER)
    (table_path,) = (tmp_path / "out").glob("*.csv")
    table_content = table_path.read_bytes()
    snapshot = files.snapshot_directory(tmp_path / "out/records")
    pd.testing.assert_frame_equal(run(deblur=DEBLURRER, seg=SEGMENTER), expected)
    assert run.stage_names == []
    assert files.snapshot_directory(tmp_path / "out/records") == snapshot
    assert table_path.read_bytes() == table_content


@pytest.mark.parametrize(
    ("fault", "message", "failing_stage"),
    [("nan", "loss is not finite", "train"), ("nan_on_images", "non-finite output.*synthetic_000", "restore")],
)
def test_failed_trial_is_isolated_and_retried(fault, message, failing_stage, run, tmp_path):
    deblurrers = [get_tiny_plugin("Deblurrer", f"fault={fault}"), "unsharp"]
    for _ in range(2):
        with pytest.raises(RowsFailed, match=message) as raised:
            run(deblur=deblurrers, seg=SEGMENTER, scheme="sharp-restored")
        assert list(raised.value.table.deblurrer) == ["unsharp"]
    assert run.stage_names == [failing_stage]
    assert len(read_records(tmp_path / "out")) == 1
    (failure_path,) = (tmp_path / "out/failures").iterdir()
    assert "finite" in json.loads(failure_path.read_text())["error"]
