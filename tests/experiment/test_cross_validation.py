import pytest

import weedbench
from tests.experiment.helpers import SEGMENTER, read_records
from tests.support import get_tiny_plugin
from weedbench import RowsFailed, WeedbenchError
from weedbench.experiment.stages.training import TrainStage
from weedbench.results.leaderboard import find_inconsistencies
from weedbench.results.store import ResultStore

pytestmark = pytest.mark.slow

OPTIONS = {"seg": SEGMENTER, "scheme": "sharp-sharp", "folds": 2}
ALL_IDS = [f"synthetic_{index:03}" for index in range(9)]


def test_folds_give_one_row_of_all_images(run, tmp_path):
    (row,) = run(**OPTIONS, metric="boundary-iou").to_dict("records")
    (record,) = read_records(tmp_path / "out")
    assert (row["folds"], row["test_images"]) == (2, 9)
    assert row["interval_low"] <= row["miou"] <= row["interval_high"]
    assert [image["id"] for image in record.images] == ALL_IDS
    assert sorted(image.id for image in record.metrics[0].images) == ALL_IDS
    assert not list(find_inconsistencies(ResultStore(tmp_path / "out")))
    assert not (tmp_path / "out/splits").exists()
    trainings = [stage for stage in run.stages if stage.name == "train"]
    for stage, fold in zip(trainings, record.folds, strict=True):
        used_ids = [example.sample.id for split in ("train", "val") for example in stage.load_examples(split)]
        assert sorted(used_ids + fold.test) == ALL_IDS
        assert stage.get_record().sha256 == fold.networks["model"].sha256


def test_incomplete_folds_have_no_row_and_resume(run, tmp_path, monkeypatch):
    compute_result = TrainStage.compute_result

    def fail_second_fold(stage, directory):
        if stage.context.fold.number == 2:
            raise WeedbenchError("out of memory")
        return compute_result(stage, directory)

    with monkeypatch.context() as patch:
        patch.setattr(TrainStage, "compute_result", fail_second_fold)
        with pytest.raises(RowsFailed):
            run(**OPTIONS)
    assert read_records(tmp_path / "out") == []
    assert len(run(**OPTIONS)) == 1
    assert run.stage_names.count("train") == 1


def test_each_fold_selects_its_own_model_and_seeds_share_a_row(run, tmp_path):
    run(**OPTIONS | {"seg": [SEGMENTER, get_tiny_plugin("Segmenter", "lr=0.1")]}, select=True, seed=[0, 1])
    (row,) = weedbench.leaderboard(tmp_path / "out").to_dict("records")
    assert (row["n"], row["model"]) == (2, "best of tiny.Segmenter / tiny.Segmenter:lr=0.1")
    for record in read_records(tmp_path / "out"):
        assert [fold.model for fold in record.folds] == [max(fold.search, key=fold.search.get) for fold in record.folds]


def test_rows_are_comparable_only_with_the_same_folds(run, tmp_path):
    baseline, restored = run(deblur="unsharp", folds=2).run
    other = run(deblur="unsharp", folds=3).run[0]
    assert weedbench.compare(restored, baseline, records=tmp_path / "out").photos.item() == 9
    assert weedbench.leaderboard(tmp_path / "out").board.nunique() == 2
    with pytest.raises(WeedbenchError, match="2 folds against 3 folds"):
        weedbench.compare(baseline, other, records=tmp_path / "out")


def test_folds_reject_weights_that_trained_on_the_dataset(run, tmp_path):
    run(**OPTIONS | {"folds": None})
    (weights,) = (tmp_path / "out/weights").glob("*.safetensors")
    with pytest.raises(WeedbenchError, match="were trained or validated on"):
        run(**OPTIONS | {"seg": get_tiny_plugin("Segmenter", f"weights={weights}")})


@pytest.mark.parametrize(
    ("options", "message"),
    [({"folds": 1}, "at least 2"), ({"folds": 10}, "has 9"), ({"test_data": "demo"}, "cannot be combined")],
)
def test_invalid_folds_are_rejected(run, options, message):
    with pytest.raises(WeedbenchError, match=message):
        run(**OPTIONS | options)
