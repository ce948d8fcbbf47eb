import pytest

from tests.experiment.helpers import read_records
from tests.support import get_tiny_plugin

pytestmark = pytest.mark.slow

OPTIONS = {"seg": get_tiny_plugin("Segmenter", "lr=[1e-7,0.05]"), "scheme": "sharp-sharp", "select": True, "steps": 40}
BEST_LABEL = "tiny.Segmenter:lr=0.05"  # the other learning rate is too low to learn


def test_select_records_candidate_with_best_validation_score(run, tmp_path):
    (row,) = run(**OPTIONS).itertuples()
    (record,) = read_records(tmp_path / "out")
    assert row.model == max(record.search, key=record.search.get) == BEST_LABEL
    assert row.candidates == 2


def test_select_tests_only_best_candidate_after_retraining(run):
    run(**OPTIONS)
    (prediction,) = (stage for stage in run.stages if stage.name == "predict" and stage.view.split == "test")
    (retraining,) = (stage for stage in run.stages if stage.name == "train" and stage.final_steps)
    assert prediction.model.id == retraining.id
    assert retraining.config.label == BEST_LABEL


def test_repeated_selection_computes_nothing(run):
    expected = list(run(**OPTIONS).run)
    assert list(run(**OPTIONS).run) == expected
    assert run.stage_names == []
