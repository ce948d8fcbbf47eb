"""A task that the harness has never seen works through every feature, with no change to the harness."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import weedbench
from tests.support import SMALL_DEMO, files, patch_profiler
from tests.tasks.cover_task import SPEC, compute_cover
from weedbench.task_specs import TASK_SPECS, register_task

NETWORK = str(Path(__file__).with_name("cover_network.py"))


@pytest.fixture(scope="module", autouse=True)
def _register_cover_task():
    register_task(SPEC)
    yield
    del TASK_SPECS[SPEC.name]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Return the results directory and the rows of a run, one row per step count."""
    directory = tmp_path_factory.mktemp("cover")
    with pytest.MonkeyPatch.context() as patch:
        patch_profiler(patch)
        options = {"data": SMALL_DEMO, "scheme": "sharp-blurred", "hardware": "cpu", "precision": "float32"}
        return directory, [
            weedbench.run(reg=NETWORK, steps=steps, out=directory, **options).iloc[0] for steps in (1, 40)
        ]


def test_register_task_rejects_a_used_flag():
    with pytest.raises(weedbench.WeedbenchError, match="segmentation"):
        register_task(replace(SPEC, name="other", kind="other", flag="seg"))


@pytest.mark.slow
def test_network_passes_the_contract_checks():
    checks = weedbench.check_plugin(NETWORK, "regressor")
    assert len(checks) > 5
    assert checks.passed.all(), checks.found.tolist()


@pytest.mark.slow
def test_training_improves_the_score(results):
    _, (untrained, trained) = results
    assert trained.agreement > untrained.agreement


@pytest.mark.slow
def test_leaderboard_shows_the_score_and_the_cost(results, cli):
    directory, rows = results
    listed = {row["run"]: row for row in cli("leaderboard", "--records", directory, "--json")}
    assert listed[rows[1].run]["agreement"] == pytest.approx(rows[1].agreement)
    assert listed[rows[1].run]["macs"] == 16 * 16 * (3 * 4 * 9 + 4)
    cli("leaderboard", "--records", directory, "--check")


@pytest.mark.slow
def test_report_includes_the_task(results, tmp_path):
    page = weedbench.report(results[0], out=tmp_path / "report.html").read_text()
    assert "agreement" in page


@pytest.mark.slow
def test_exported_pipeline_predicts_the_cover(results, tmp_path):
    directory, rows = results
    bundle = weedbench.export(rows[1].run, records=directory, out=tmp_path / "bundle")
    samples = weedbench.create("dataset", SMALL_DEMO).samples("train")
    for sample in samples:
        files.write_image(tmp_path / "images" / f"{sample.id}.png", sample.image)
    table = weedbench.predict(bundle, tmp_path / "images", out=tmp_path / "predictions", hardware="cpu-onnx")
    assert table.cover.mean() == pytest.approx(np.mean([compute_cover(sample) for sample in samples]), abs=0.1)
