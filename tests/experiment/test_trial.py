"""Which changes give a trial new ids, and which stages they recompute."""

import shutil

import pytest
import torch

import weedbench
from tests.experiment.helpers import DEBLURRER, SEGMENTER, list_trained_labels, read_records
from tests.support import REPOSITORY_ROOT, TINY_NETWORKS_FILE, files, get_tiny_plugin
from weedbench.experiment.stages.metrics import QualityStage, ScoreStage
from weedbench.experiment.stages.prediction import PredictStage
from weedbench.experiment.stages.profiling import ProfileStage
from weedbench.experiment.stages.training import TrainStage
from weedbench.experiment.stages.views import BlurStage, RestoreStage
from weedbench.results.identity import compute_board_id
from weedbench.results.store import ResultStore

pytestmark = pytest.mark.slow


@pytest.fixture
def rerun(run, tmp_path):
    """Run once on editable files. Return a function that runs again and returns whether the run id changed."""
    plugin_path = shutil.copy(TINY_NETWORKS_FILE, tmp_path / "tiny.py")
    data = files.write_mask_dataset(tmp_path / "field")
    options = {"deblur": f"{plugin_path}:Deblurrer", "seg": SEGMENTER, "data": data, "scheme": "sharp-restored"}
    (first_id,) = run(**options).run
    return lambda **overrides: run(**(options | overrides)).run[0] != first_id


def get_first_sample_id(tmp_path, split):
    return weedbench.create("dataset", tmp_path / "field.toml").samples(split)[0].id


def test_comment_in_plugin_changes_nothing(rerun, run, tmp_path):
    (tmp_path / "tiny.py").write_text("# a comment\n" + TINY_NETWORKS_FILE.read_text())
    assert not rerun()
    assert run.stage_names == []


def test_code_change_in_plugin_retrains_only_its_network(rerun, run, tmp_path):
    (tmp_path / "tiny.py").write_text(TINY_NETWORKS_FILE.read_text().replace("0.1 *", "0.2 *"))
    assert rerun()
    assert list_trained_labels(run) == ["tiny.Deblurrer"]


def test_changed_option_retrains_only_its_network(rerun, run):
    assert rerun(seg=get_tiny_plugin("Segmenter", "width=5"))
    assert list_trained_labels(run) == ["tiny.Segmenter:width=5"]


def test_explicit_default_option_changes_nothing(rerun, run):
    assert not rerun(seg=get_tiny_plugin("Segmenter", "width=8"))
    assert run.stage_names == []


def test_changed_test_image_is_blurred_again_without_retraining(rerun, run, tmp_path):
    files.write_random_image(tmp_path / "field" / f"{get_first_sample_id(tmp_path, 'test')}.png")
    assert rerun()
    assert [stage.split for stage in run.stages if stage.name == "blur"] == ["test"]
    assert list_trained_labels(run) == []


def test_changed_training_mask_retrains_only_the_segmenter(rerun, run, tmp_path):
    mask_name = get_first_sample_id(tmp_path, "train").replace("images", "masks")
    files.write_mask(tmp_path / "field" / f"{mask_name}.png", [0, 2, 1])
    assert rerun()
    assert list_trained_labels(run) == ["tiny.Segmenter"]


def test_other_precision_reuses_weights(rerun, run):
    assert rerun(precision="bfloat16")
    assert list_trained_labels(run) == []


def test_other_thread_count_reuses_weights(rerun, run):
    assert rerun(hardware="cpu-1") == (torch.get_num_threads() > 1)
    assert list_trained_labels(run) == []


@pytest.mark.parametrize(
    ("stage_class", "changes_board"),
    [
        (BlurStage, True),
        (ScoreStage, True),
        (QualityStage, True),
        (TrainStage, False),
        (RestoreStage, False),
        (PredictStage, False),
        (ProfileStage, False),
    ],
)
def test_raised_stage_revision_changes_ids(stage_class, changes_board, run, tmp_path, monkeypatch):
    options = {"deblur": DEBLURRER, "seg": SEGMENTER, "scheme": "sharp-restored"}
    (before,) = run(**options).itertuples()
    monkeypatch.setattr(stage_class, "revision", stage_class.revision + 1)
    (after,) = run(**options).itertuples()
    assert stage_class.name in run.stage_names
    assert after.run != before.run
    assert (after.pipeline == before.pipeline) == (stage_class is ProfileStage)  # cost never splits a pipeline
    assert (after.board != before.board) == changes_board
    revisions = {record.run: record.spec.stage_revisions for record in read_records(tmp_path / "out")}
    assert revisions[after.run] == revisions[before.run] | {stage_class.name: stage_class.revision}


def test_revision_of_unused_stage_keeps_run_id(run, monkeypatch):
    expected = list(run(seg=SEGMENTER, scheme="sharp-sharp").run)
    monkeypatch.setattr(RestoreStage, "revision", RestoreStage.revision + 1)
    assert list(run(seg=SEGMENTER, scheme="sharp-sharp").run) == expected


def test_new_cwfid_row_shares_board_with_committed_rows(run, shared, tmp_path):
    model = get_tiny_plugin("ChannelSegmenter")  # it has no parameters to train
    (board,) = run(seg=model, data="cwfid", data_root=shared / "data/cwfid", scheme="sharp-sharp", steps=None).board
    committed_records = ResultStore(REPOSITORY_ROOT / "leaderboards").read_records("cwfid")
    quick_records = [
        record
        for record in committed_records
        if (record.spec.budget, record.spec.blur.label) == ("quick", "trajectory")
    ]
    assert {compute_board_id(record) for record in quick_records if not record.spec.folds} == {board}
    (cross_validation_board,) = {compute_board_id(record) for record in quick_records if record.spec.folds}
    assert cross_validation_board != board
