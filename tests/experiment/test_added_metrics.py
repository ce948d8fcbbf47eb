import shutil

import msgspec
import pandas as pd
import pytest

import weedbench
from tests.support import get_tiny_plugin
from weedbench import WeedbenchError
from weedbench.results.leaderboard import find_inconsistencies
from weedbench.results.store import ResultStore

pytestmark = pytest.mark.slow

SEGMENTER = get_tiny_plugin("Segmenter")
PIPELINE = {"seg": SEGMENTER, "scheme": "sharp-blurred"}
METRIC_SOURCE = """
class build:
    tasks = ("segmentation",)
    columns = ("COLUMN",)
    higher_is_better = False

    def compute_statistics(self, target, prediction):
        return {"COLUMN": VALUE}
"""


@pytest.fixture
def write_metric(tmp_path):
    def write(column="pixel_accuracy", value="((prediction == target.mask).sum(), prediction.size)"):
        path = tmp_path / "my_metric.py"
        path.write_text(METRIC_SOURCE.replace("COLUMN", column).replace("VALUE", value))
        return str(path)

    return write


def test_added_metrics_accumulate_in_one_row_without_other_computation(run, tmp_path):
    (run_id,) = run(**PIPELINE).run
    for metric in ("spray:cell_size=8", "boundary-iou"):
        table = run(**PIPELINE, metric=metric)
        assert run.stage_names == ["metric"]
    assert list(table.run) == [run_id]
    (table_path,) = (tmp_path / "out").glob("*.csv")
    assert pd.read_csv(table_path)[["sprayed_area", "boundary_iou"]].notna().to_numpy().tolist() == [[True, True]]

    shutil.rmtree(tmp_path / "cache")
    run(**PIPELINE, metric=["boundary-iou", "spray:cell_size=8"])
    assert run.stage_names == []


def test_tables_need_no_plugin_file(run, tmp_path, write_metric):
    data = "demo:images=30,width=32,height=32"
    table = run(**PIPELINE, data=data, metric=write_metric(), seed=[0, 1])
    (tmp_path / "my_metric.py").unlink()
    weedbench.merge(tmp_path / "out", records=tmp_path / "merged")

    (row,) = weedbench.leaderboard(records=tmp_path / "merged").itertuples()
    confusions = [pd.DataFrame(msgspec.json.decode(text)).to_numpy() for text in table.confusion]
    accuracies = pd.Series([confusion.trace() / confusion.sum() for confusion in confusions])
    assert (row.pixel_accuracy, row.pixel_accuracy_sd) == pytest.approx((accuracies.mean(), accuracies.std()))
    (comparison,) = weedbench.compare(*table.run, score="pixel_accuracy", records=tmp_path / "merged").itertuples()
    assert comparison.low <= accuracies[0] - accuracies[1] <= comparison.high
    assert not list(find_inconsistencies(ResultStore(tmp_path / "merged")))


def test_edited_metric_replaces_its_column(run, write_metric):
    for value in (1, 2, 1):
        assert list(run(**PIPELINE, metric=write_metric("constant", str(value))).constant) == [value]


def test_metric_must_not_replace_existing_column(run, write_metric):
    with pytest.raises(WeedbenchError, match="'miou' is reserved"):
        run(**PIPELINE, metric=write_metric("miou"))


def test_metric_of_another_task_is_rejected_before_training(run):
    with pytest.raises(WeedbenchError, match="'spray' scores segmentation, not restoration"):
        run(deblur=get_tiny_plugin("Deblurrer"), metric="spray")
    assert run.stage_names == []


def test_metric_is_not_added_from_other_weights(run, tmp_path):
    run(**PIPELINE)
    (path,) = ResultStore(tmp_path / "out").list_record_paths()
    record = msgspec.json.decode(path.read_bytes())
    record["networks"]["model"]["sha256"] = "0" * 64
    path.write_bytes(msgspec.json.encode(record))
    with pytest.raises(WeedbenchError, match="differ from the recorded ones"):
        run(**PIPELINE, metric="spray")


def test_record_that_holds_lpips_itself_is_reused(run, tmp_path):
    run(deblur="none")
    (path,) = ResultStore(tmp_path / "out").list_record_paths()
    record = msgspec.json.decode(path.read_bytes())
    record |= {"run": "r000000000000", "supersedes": record["run"], "scores": record["scores"] | {"lpips": 0.25}}
    record["images"] = [image | {"lpips": 0.25} for image in record["images"]]
    path.rename(path.with_stem(record["run"])).write_bytes(msgspec.json.encode(record))

    table = run(deblur="none", lpips=True)
    assert (list(table.run), list(table.lpips), run.stage_names) == (["r000000000000"], [0.25], [])
