"""`weedbench benchmark`, from training to a checked submission, on a benchmark of two small datasets."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from safetensors.torch import load_file

import weedbench
from scripts.publish_weights import publish_weights
from tests.support import patch_profiler
from tests.support.small_benchmark import (
    CAPTURED_DATASET,
    DEBLURRER,
    SEGMENTER,
    SHARP_DATASET,
    copy_results,
    write_definition,
)
from weedbench import WeedbenchError
from weedbench.checks.submissions import find_protocol_violations
from weedbench.experiment.stages.base import Stage
from weedbench.profiling import profiler
from weedbench.results.benchmark import DEFINITION_VARIABLE
from weedbench.results.leaderboard import find_inconsistencies
from weedbench.results.store import ResultStore

pytestmark = pytest.mark.slow

REFERENCE = "unet:width=4"  # a published bundle needs an installed component


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Return the state after `run(seg=SEGMENTER)` and the publication of the references. `run` calls `benchmark`."""
    directory = tmp_path_factory.mktemp("benchmark")
    state = SimpleNamespace(out=directory / "out", weights=directory / "weights", stages=[])
    compute = Stage._compute

    def record_and_compute(stage):
        state.stages.append(stage)
        compute(stage)

    def run(**options):
        state.stages = []
        defaults = {"cost": False, "figures": False, "hardware": "cpu", "precision": "float32"}
        return weedbench.benchmark(**defaults | {"out": state.out, "weights": state.weights} | options)

    with pytest.MonkeyPatch.context() as patch:
        state.definition = write_definition(directory / "v1.toml", REFERENCE)
        patch.setenv(DEFINITION_VARIABLE, str(state.definition))
        patch.setenv("WEEDBENCH_CACHE", str(directory / "cache"))
        patch.setattr(Stage, "_compute", record_and_compute)
        patch_profiler(patch)
        patch.setattr(profiler, "profile_in_subprocess", profiler.measure_cost)
        state.run = run
        state.first_rows = run(seg=SEGMENTER)
        state.first_stages = state.stages
        state.first_results = copy_results(state.out, directory / "first")
        run(seg=REFERENCE, train="sharp")
        arguments = [REFERENCE, "--reference", "--records", state.out, "--out", state.weights]
        result = CliRunner().invoke(publish_weights, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        yield state


def list_trainings(stages):
    """Return the dataset and the component kind of each stage that trains a network."""
    trainings = [stage for stage in stages if stage.name == "train" and not stage.config.uses_supplied_weights]
    return [(stage.context.dataset.name, stage.config.component.kind) for stage in trainings]


def test_pipeline_trains_once_per_dataset(project):
    assert list_trainings(project.first_stages) == [(SHARP_DATASET, "segmenter"), (CAPTURED_DATASET, "segmenter")]


def test_score_averages_conditions_and_then_datasets(project):
    store = ResultStore(project.first_results)
    scores = [
        [record.scores["miou"] for record in store.read_records(name)] for name in (SHARP_DATASET, CAPTURED_DATASET)
    ]
    (row,) = project.first_rows.to_dict("records")
    assert list(map(len, scores)) == [3, 1]
    assert (row["rank"], row["miou"]) == (1, pytest.approx(np.mean(list(map(np.mean, scores)))))


def test_no_cost_runs_no_exclusive_stage(project):
    assert not any(stage.is_exclusive for stage in project.first_stages)
    assert project.first_rows["latency_ms"].isna().all()


def test_repeated_call_computes_nothing(project):
    project.run(seg=SEGMENTER)
    assert project.stages == []


def test_later_call_with_cost_times_the_same_records_of_the_cost_dataset(project, tmp_path):
    store = ResultStore(copy_results(project.first_results, tmp_path / "out"))
    rows = project.run(seg=SEGMENTER, cost=True, out=store.directory)
    timed_datasets = [record.spec.dataset for record in store.read_records() if record.cost]
    assert (len(store.list_record_paths()), timed_datasets) == (4, [SHARP_DATASET] * 3)
    assert rows["latency_ms"][0] > 0


def test_cost_only_adds_other_hardware_without_weights_or_cache(project, tmp_path):
    out = copy_results(project.first_results, tmp_path / "out")
    options = {"cost": True, "cost_only": True, "out": out, "cache": tmp_path / "cache", "seg": SEGMENTER}
    (row,) = project.run(**options, precision="bfloat16").to_dict("records")
    assert (project.stages, row["macs"]) == ([], 64 * 48 * (3 * 9 * 8 + 8 * 3))
    assert row["latency_ms"] > 0
    assert "bfloat16" in row["hardware"]
    project.run(**options, precision="bfloat16")
    assert len(list(out.glob("timings/*/*.json"))) == 1


def test_cost_only_needs_no_reference_weights(project, tmp_path):
    project.run(deblur=DEBLURRER, data=SHARP_DATASET, out=tmp_path / "out")
    out = copy_results(tmp_path / "out", tmp_path / "clone")
    rows = project.run(cost=True, cost_only=True, out=out, cache=tmp_path / "cache", plugin=DEBLURRER, weights=None)
    assert (rows["track"][0], rows["latency_ms"][0] > 0) == ("deblurring", True)


def test_cluster_gives_the_local_score(project, tmp_path):
    distributed = pytest.importorskip("distributed", reason="needs the cluster extra")
    with distributed.LocalCluster(1, 1, processes=False, dashboard_address=None, memory_limit=0) as cluster:
        rows = project.run(seg=SEGMENTER, cluster=cluster.scheduler_address, out=tmp_path, cache=tmp_path / "cache")
    assert rows["miou"][0] == project.first_rows["miou"][0]


def test_cost_only_rejects_changed_plugin(project, tmp_path):
    path = tmp_path / "tiny.py"
    path.write_text("from torch import nn\n\ndef Segmenter(classes):\n    return nn.Conv2d(3, classes, 1)\n")
    out = copy_results(project.first_results, tmp_path / "out")
    with pytest.raises(weedbench.RowsFailed, match="another revision or source code"):
        project.run(cost=True, cost_only=True, out=out, plugin=f"{path}:Segmenter")


def test_deblurring_track_trains_only_the_deblurrer(project):
    (row,) = project.run(deblur=f"{DEBLURRER}:width=2").to_dict("records")
    assert list_trainings(project.stages) == [(SHARP_DATASET, "deblurrer"), (CAPTURED_DATASET, "deblurrer")]
    assert (row["track"], row["model"], np.isfinite(row["miou"])) == ("deblurring", "reference", True)


def test_deblurring_track_without_deblurrer_scores_like_the_reference(project):
    (row,) = project.run(deblur="none").to_dict("records")
    assert list_trainings(project.stages) == []
    assert row["miou"] == pytest.approx(project.run(seg=REFERENCE, train="sharp")["miou"][0], abs=1e-3)


def test_deblurring_record_is_reproduced_in_a_clone(project, tmp_path, monkeypatch):
    project.run(deblur=DEBLURRER, data=SHARP_DATASET, out=tmp_path / "out")
    store = ResultStore(copy_results(tmp_path / "out", tmp_path / "clone"))
    (record,) = (record for record in store.read_records() if record.spec.blur.name == "linear")
    monkeypatch.chdir(project.weights.parent)
    scores = weedbench.reproduce(record.run, records=store.directory, cache=tmp_path / "cache", plugin=DEBLURRER)
    assert scores["agrees"].all()


def test_stage_that_another_process_holds_is_deferred(project, tmp_path, monkeypatch):
    def is_locked(stage):  # the first dataset's training, until the second dataset has its record
        is_held = (stage.name, stage.context.dataset.name) == ("train", SHARP_DATASET)
        return is_held and not ResultStore(tmp_path).list_record_paths(CAPTURED_DATASET)

    monkeypatch.setattr(Stage, "is_locked", is_locked)
    monkeypatch.setattr("weedbench.experiment.executor.POLL_SECONDS", 0)
    assert project.run(seg=SEGMENTER, seed=3, out=tmp_path)["rank"][0] == 1
    assert list_trainings(project.stages) == [(CAPTURED_DATASET, "segmenter"), (SHARP_DATASET, "segmenter")]


@pytest.mark.parametrize(
    "options",
    [
        {"train": "restored"},
        {"train": "restored", "joint": True},
        {"train": "mixed", "joint": True},
        {"joint": True, "seg": None},
    ],
    ids=str,
)
def test_entry_with_deblurrer_is_ranked_and_passes_the_checks(project, tmp_path, options):
    (row,) = project.run(**{"seg": SEGMENTER, "deblur": DEBLURRER, "out": tmp_path} | options).to_dict("records")
    assert (row["rank"], row["training_variant"]) == (1, options.get("train", "sharp"))
    store = ResultStore(tmp_path)
    assert [*find_inconsistencies(store), *find_protocol_violations(store)] == []


def test_entry_with_one_dataset_is_unranked(project, cli, tmp_path):
    arguments = ["--seg", SEGMENTER, "--data", CAPTURED_DATASET, "--no-figures", "--precision", "float32"]
    (row,) = cli("benchmark", *arguments, "--out", tmp_path, "--json")
    assert (row["rank"], row["miou"], row[SHARP_DATASET]) == (None, None, None)
    assert row[CAPTURED_DATASET] == pytest.approx(project.first_rows[CAPTURED_DATASET][0])


def test_dry_run_lists_one_training_per_dataset_and_seed(project, tmp_path):
    stages = project.run(seg=SEGMENTER, seed=[5, 6], dry_run=True, out=tmp_path / "out")["stage"]
    assert stages.str.contains(": train ").sum() == 4
    assert (project.stages, list(tmp_path.iterdir())) == ([], [])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "name an entry"),
        ({"seg": SEGMENTER, "joint": True}, "--joint needs --deblur"),
        ({"seg": SEGMENTER, "train": "augment"}, "training variant"),
        ({"seg": SEGMENTER, "data": "rice"}, "benchmark dataset"),
        ({"seg": f"{SEGMENTER}:weights={__file__}"}, "remove its option weights="),
        ({"seg": SEGMENTER, "data_root": "absent"}, "has no subdirectory .* pass --data-root .*=DIR"),
        ({"deblur": DEBLURRER, "train": "sharp"}, "need --seg"),
        ({"deblur": DEBLURRER, "weights": "absent"}, "pass that directory as --weights"),
        ({"seg": "weedseg", "cost": True, "cost_only": True}, "no such benchmark entry"),
    ],
)
def test_invalid_entry_is_rejected_before_any_stage(project, options, message):
    with pytest.raises(WeedbenchError, match=message):
        project.run(**options)
    assert project.stages == []


def test_dataset_with_other_images_is_rejected_before_training(project, tmp_path, monkeypatch):
    path = tmp_path / "v1.toml"
    path.write_text(project.definition.read_text().replace('data.val = "', 'data.val = "0'))
    monkeypatch.setenv(DEFINITION_VARIABLE, str(path))
    with pytest.raises(WeedbenchError, match="the val images or labels"):
        project.run(seg=SEGMENTER, seed=7)
    assert project.stages == []


def test_changed_reference_file_is_rejected(project, tmp_path):
    weights = shutil.copytree(project.weights, tmp_path / "weights")
    shutil.copyfile(weights / "reference-captured/model.safetensors", weights / "reference-sharp/model.safetensors")
    with pytest.raises(WeedbenchError, match="its SHA-256 is not"):
        project.run(deblur="none", weights=weights)


def test_published_bundle_is_float16_and_predicts_without_records_or_cache(project, tmp_path):
    bundle = project.weights / "reference-sharp"
    assert {tensor.dtype for tensor in load_file(bundle / "model.safetensors").values() if tensor.dim() > 1} == {
        torch.float16
    }
    image = weedbench.create("dataset", SHARP_DATASET).samples("test")[0].image
    run = json.loads((bundle / "bundle.json").read_text())["run"]
    expected = weedbench.load(run, records=project.out, precision="float32")(image).mask
    actual = weedbench.load(bundle, records=tmp_path, cache=tmp_path, precision="float32")(image).mask
    assert (actual == expected).mean() > 0.99


def test_published_checkpoint_still_reveals_its_training_images(project, tmp_path):
    seg = f"{REFERENCE},weights={project.weights / 'reference-sharp/model.safetensors'}"
    with pytest.raises(WeedbenchError, match="were trained or validated on"):  # the larger test split overlaps them
        weedbench.run(seg=seg, data="demo:height=48,images=18,width=64", scheme="sharp-sharp", out=tmp_path)


def repeat_image(record):
    record["images"].append(record["images"][0])


def change_true_class(record):
    confusion = record["images"][0]["confusion"]
    confusion[0], confusion[1] = confusion[1], confusion[0]


def extend_training(record):
    record["networks"]["model"]["training"]["steps"] = 3


def replace_weights(record):
    record["networks"]["model"]["sha256"] = "0" * 64


@pytest.mark.parametrize(
    ("edit_record", "message"),
    [
        (repeat_image, "each test image exactly once"),
        (change_true_class, "class pixel counts"),
        (extend_training, "trained for 3 steps"),
        (replace_weights, "different weights for seed 0"),
    ],
)
def test_check_reports_edited_record(project, tmp_path, edit_record, message):
    store = ResultStore(copy_results(project.first_results, tmp_path / "out"))
    path = store.list_record_paths(SHARP_DATASET)[0]
    record = json.loads(path.read_text())
    edit_record(record)
    path.write_text(json.dumps(record))
    (violation,) = find_protocol_violations(store)
    assert message in violation


def test_check_reports_test_image_in_stored_training_split(project, tmp_path):
    store = ResultStore(copy_results(project.first_results, tmp_path / "out"))
    (path,) = store.list_split_paths(store.read_records(CAPTURED_DATASET)[0].spec)
    split = json.loads(path.read_text())
    path.write_text(json.dumps(split | {"train": [*split["train"], split["test"][0]]}))
    (violation,) = find_protocol_violations(store)
    assert "stored split" in violation
