import shutil

import pytest

from tests.experiment.helpers import SEGMENTER

pytestmark = pytest.mark.slow

OPTIONS = {"seg": SEGMENTER, "deblur": ["unsharp:amount=[0.3,0.6]", "none"], "scheme": "sharp-restored"}


def test_dry_run_estimates_without_computing(run, tmp_path):
    estimates = run(**OPTIONS, dry_run=True)
    assert set(estimates.state) == {"to run"}
    assert (estimates.seconds > 0).all()
    assert run.stage_names == []
    assert not (tmp_path / "out").exists()


def test_dry_run_lists_the_stages_that_run_computes(run):
    estimates = run(**OPTIONS, dry_run=True)
    run(**OPTIONS)
    assert sorted(estimates.stage) == sorted(stage.title for stage in run.stages)


def test_dry_run_reports_cached_stages(run):
    run(**OPTIONS)
    assert set(run(**OPTIONS, dry_run=True).state) == {"cached"}


def test_dry_run_reports_recorded_stages_after_cache_removal(run, tmp_path):
    run(deblur="unsharp")
    shutil.rmtree(tmp_path / "cache")
    assert set(run(deblur="unsharp", dry_run=True).state) == {"recorded"}
