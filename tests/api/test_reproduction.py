import json
import shutil

import pytest

from tests.experiment.helpers import DEBLURRER, SEGMENTER, list_trained_labels
from tests.support import SMALL_DEMO, TINY_NETWORKS_FILE, files, get_tiny_plugin
from tests.support.records import COMMITTED_DIRECTORY
from weedbench import WeedbenchError, reproduce
from weedbench.experiment.recorded_components import RecordResolver
from weedbench.experiment.reproduction import build_config
from weedbench.results.store import ResultStore
from weedbench.results.weights import WeightStore

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("options", "training_count"),
    [
        ({"deblur": DEBLURRER, "scheme": "restored-restored", "joint": True, "folds": 2, "metric": "boundary-iou"}, 4),
        ({"seg": f"{SEGMENTER}:width=4,teacher={SEGMENTER}", "test_data": f"{SMALL_DEMO},seed=1"}, 2),
        ({"seg": [SEGMENTER, f"{SEGMENTER}:width=4"], "select": True, "deblur": "none", "scheme": "sharp-restored"}, 3),
    ],
)
def test_reproduction_trains_again_and_changes_no_record(run, tmp_path, options, training_count):
    run_id = run(**{"seg": SEGMENTER, "scheme": "sharp-sharp", **options}).run.item()
    snapshot = files.snapshot_directory(tmp_path / "out")
    run.stages.clear()
    table = reproduce(run_id, records=tmp_path / "out", cache=tmp_path / "cache", tolerance=0)
    assert len(list_trained_labels(run)) == training_count
    assert table.agrees.all()
    assert set(table.differences) == {""}
    assert ("boundary_iou" in set(table.score)) == ("metric" in options)
    assert files.snapshot_directory(tmp_path / "out") == snapshot
    assert not (tmp_path / "cache/reproductions" / run_id).exists()


def test_changed_data_and_code_are_reported(run, cli, tmp_path):
    plugin = shutil.copyfile(TINY_NETWORKS_FILE, tmp_path / "network.py")
    data = files.write_mask_dataset(tmp_path / "field")
    run_id = run(data=data, seg=f"{plugin}:Segmenter", scheme="sharp-blurred").run.item()
    plugin.write_text(plugin.read_text().replace("lr=0.03", "lr=0.3"))
    for path in (tmp_path / "field/images").iterdir():
        files.write_random_image(path)
    arguments = ["reproduce", run_id, "--records", tmp_path / "out", "--cache", tmp_path / "cache"]
    assert "has moved or changed" in cli(*arguments, status=1)
    rows = cli(*arguments, "--plugin", f"{plugin}:Segmenter", "--json", status=1)
    categories = {line.partition(":")[0] for line in rows[0]["differences"].splitlines()}
    assert categories == {"data", "code", "images", "weights"}


@pytest.mark.parametrize(
    "edit_spec",
    [
        lambda spec, text: spec["model"].update(name=text),
        lambda spec, text: spec["model"].update(settings={"teacher": text}),
        lambda spec, text: spec.update(scheme=text.removesuffix(":build")),
        lambda spec, text: spec.update(scheme=f"sharp-blurred:train_blur={text}"),
        lambda spec, text: spec.update(transfer={"dataset": text, "split": "", "class_map": {}}),
    ],
)
def test_path_in_record_is_not_run(tmp_path, edit_spec):
    plugin = files.write_text(tmp_path / "other.py", f"open({str(tmp_path / 'ran')!r}, 'w')\nbuild = dict")
    content = json.loads(next(COMMITTED_DIRECTORY.glob("records/cwfid/*.json")).read_bytes())
    edit_spec(content["spec"], f"{plugin}:build")
    files.write_text(tmp_path / f"out/records/cwfid/{content['run']}.json", json.dumps(content))
    with pytest.raises(WeedbenchError, match=r"--plugin|invalid record|records hold no paths"):
        reproduce(content["run"], records=tmp_path / "out", cache=tmp_path / "cache")
    assert not (tmp_path / "ran").exists()


def test_supplied_weights_are_found_without_their_file(run, tmp_path):
    run(seg=SEGMENTER, scheme="sharp-sharp", out=tmp_path / "first")
    (weights,) = (tmp_path / "first/weights").glob("*.safetensors")
    run_id = run(seg=get_tiny_plugin("Segmenter", f"weights={weights}"), scheme="sharp-sharp").run.item()
    weights.unlink()
    assert reproduce(run_id, records=tmp_path / "out", cache=tmp_path / "new", plugin=SEGMENTER).agrees.all()


def test_committed_records_resolve_to_their_options(tmp_path):
    for record in ResultStore(COMMITTED_DIRECTORY).read_records("cwfid"):
        config = build_config(RecordResolver(record, WeightStore(tmp_path), tmp_path, []), tmp_path, None)
        expected = [component.label for component in (record.spec.deblurrer, record.spec.model) if component]
        labels = [component.label for component in (*config.deblurrers, *config.models)]
        assert [label for label in labels if label != "none"] == expected
        assert config.seeds == [record.spec.seed]
        if any(network.training for network in record.networks.values()):  # otherwise the budget is the checkpoint's
            assert config.budget.label == record.spec.budget
