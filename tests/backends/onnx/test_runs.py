"""Runs on ONNX Runtime, and bundles with ONNX models."""

import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

import weedbench
from tests.backends.onnx.isolation import run_documented_program
from tests.deployment.helpers import train_run
from tests.support import SMALL_DEMO, TINY_NETWORKS_FILE, files, get_tiny_plugin
from weedbench import WeedbenchError
from weedbench.deployment.bundle import read_manifest
from weedbench.deployment.pipeline_export import export_pipeline_model
from weedbench.deployment.schema import BundleStep
from weedbench.results.store import ResultStore

pytestmark = pytest.mark.slow

PIPELINE_OPTIONS = {
    "deblur": get_tiny_plugin("Deblurrer"),
    "seg": get_tiny_plugin("Segmenter"),
    "scheme": "sharp-restored",
    "steps": 60,
}


@pytest.fixture(scope="module")
def torch_run(tmp_path_factory):
    return train_run(tmp_path_factory.mktemp("runs"), **PIPELINE_OPTIONS)


@pytest.fixture(scope="module")
def onnx_run(torch_run):
    return train_run(torch_run.records.parent, **PIPELINE_OPTIONS, hardware="cpu-onnx")


@pytest.fixture(scope="module")
def int8_run(torch_run):
    return train_run(torch_run.records.parent, **PIPELINE_OPTIONS, precision="int8")


@pytest.fixture(scope="module")
def int8_bundle(int8_run, tmp_path_factory):
    return int8_run.export(out=tmp_path_factory.mktemp("bundle"))


@pytest.fixture(scope="module")
def image():
    return weedbench.create("dataset", SMALL_DEMO).samples()[0].image


def read_record(trained_run):
    (record,) = (record for record in ResultStore(trained_run.records).read_records() if record.run == trained_run.id)
    return record


def read_row(trained_run):
    return weedbench.leaderboard(records=trained_run.records, per_seed=True).set_index("run").loc[trained_run.id]


def test_runtimes_share_trained_weights(torch_run, onnx_run, int8_run):
    assert len(list(torch_run.cache.glob("train/*/manifest.json"))) == 2  # one deblurrer and one segmenter


def test_rows_name_runtime_and_precision(torch_run, onnx_run, int8_run):
    rows = [read_row(onnx_run), read_row(int8_run)]
    assert {row.hardware for row in rows} == {f"{read_row(torch_run).hardware}, ONNX Runtime on CPU"}
    assert [row.precision for row in rows] == ["float32", "int8"]


@pytest.mark.parametrize("score", ["miou", "psnr"])
def test_float32_scores_match_torch(score, torch_run, onnx_run):
    assert read_record(onnx_run).scores[score] == pytest.approx(read_record(torch_run).scores[score], abs=2e-3)


def test_int8_run_is_scored_with_quantized_models(onnx_run, int8_run):
    assert read_record(int8_run).scores["psnr"] != read_record(onnx_run).scores["psnr"]


def test_int8_miou_is_close_to_torch(torch_run, int8_run):
    assert read_record(int8_run).scores["miou"] == pytest.approx(read_record(torch_run).scores["miou"], abs=0.02)


def test_int8_has_same_macs_as_torch(torch_run, int8_run):
    assert read_row(int8_run).macs == read_row(torch_run).macs


def test_export_command_lists_files_with_onnx_errors(int8_bundle, cli, tmp_path):
    rows = cli("export", int8_bundle, "--out", tmp_path / "copy", "--json")
    suffixes = (".safetensors", ".onnx", ".int8.onnx")
    expected_names = {role + suffix for role in ("deblurrer", "model") for suffix in suffixes}
    expected_names |= {"bundle.json", "pipeline.onnx"}
    assert {Path(row["file"]).name for row in rows} == {path.name for path in int8_bundle.iterdir()} == expected_names
    assert {Path(row["file"]).name for row in rows if row["off_torch_by"]} == {"deblurrer.onnx", "model.onnx"}


def test_bundle_contains_no_local_paths(int8_bundle):
    plugin_directory = str(TINY_NETWORKS_FILE.parent).encode()
    assert [path.name for path in int8_bundle.iterdir() if plugin_directory in path.read_bytes()] == []


def test_bundle_records_calibration_split(int8_bundle):
    provenance = json.loads((int8_bundle / "bundle.json").read_bytes())["provenance"]
    assert provenance["networks"]["model"]["graph"]["calibration"]["split"] == "train"


def test_int8_bundle_runs_in_int8_without_plugin_code(int8_bundle, int8_run, image, tmp_path):
    pipeline = weedbench.load(int8_bundle, cache=tmp_path)
    assert pipeline.hardware.precision == "int8"
    np.testing.assert_array_equal(pipeline(image).restored, int8_run.load()(image).restored)


def test_float32_models_of_bundle_match_torch(int8_bundle, torch_run, image, tmp_path):
    actual = weedbench.load(int8_bundle, hardware="cpu-onnx", cache=tmp_path)(image).mask
    assert np.mean(actual == torch_run.load(precision="float32")(image).mask) > 0.999


def test_documented_program_matches_predict_without_torch(int8_bundle, int8_run, image, tmp_path):
    frame = image[:45, :61]
    expected = int8_run.load()(frame)
    mask, cover = run_documented_program(int8_bundle / "pipeline.onnx", frame, tmp_path)
    assert len(np.unique(mask)) > 1
    assert np.mean(mask == expected.mask) > 0.999
    assert {f"cover_{name}": value for name, value in cover.items()} == pytest.approx(expected.summary, abs=1e-3)


def test_pipeline_model_states_its_input_and_precision(int8_bundle, int8_run):
    metadata = {entry.key: json.loads(entry.value) for entry in onnx.load(int8_bundle / "pipeline.onnx").metadata_props}
    assert (metadata["bands"], metadata["precision"]) == (["red", "green", "blue"], "int8")
    assert metadata["run"] == int8_run.id


def test_export_adds_pipeline_model_to_older_bundle_without_plugin_code(int8_bundle, tmp_path):
    older_bundle = shutil.copytree(int8_bundle, tmp_path / "older", ignore=shutil.ignore_patterns("pipeline.onnx"))
    manifest = json.loads((older_bundle / "bundle.json").read_bytes())
    del manifest["files"][manifest.pop("pipeline_onnx")]
    files.write_text(older_bundle / "bundle.json", manifest)
    newer_bundle = weedbench.export(older_bundle, out=tmp_path / "newer", cache=tmp_path / "empty")
    assert (newer_bundle / "pipeline.onnx").read_bytes() == (int8_bundle / "pipeline.onnx").read_bytes()


def test_pipeline_with_preprocessor_gets_no_pipeline_model(int8_bundle, tmp_path, caplog):
    manifest = read_manifest(int8_bundle)
    deblurrer, segmenter = manifest.steps
    preprocessor = BundleStep(kind="preprocess", label="clahe", name="clahe", source="", options={}, settings={})
    assert export_pipeline_model(manifest, [deblurrer, preprocessor, segmenter], tmp_path) is None
    assert "preprocessor clahe" in caplog.text


def test_deblurrer_alone_gets_no_pipeline_model(int8_bundle, tmp_path):
    manifest = read_manifest(int8_bundle)
    assert export_pipeline_model(manifest, manifest.steps[:1], tmp_path) is None


def test_load_rejects_int8_for_float32_run(torch_run):
    with pytest.raises(WeedbenchError, match="not an int8 run"):
        torch_run.load(precision="int8")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"seg": get_tiny_plugin("Unexportable")}, "operator .*bessel_j0"),
        ({"seg": get_tiny_plugin("Unexportable", "fault=branch")}, "differs from torch"),
        ({"det": get_tiny_plugin("BlobDetector")}, "non-maximum suppression"),
    ],
    ids=["unsupported operator", "branch on size", "detector without candidates"],
)
def test_failed_export_reports_cause_and_writes_nothing(options, cause, tmp_path):
    trained_run = train_run(tmp_path, **options, scheme="sharp-sharp", steps=2)
    with pytest.raises(WeedbenchError, match=f"(?s){cause}.*--no-onnx"):
        trained_run.export(out=tmp_path / "bundles/a")
    assert not list((tmp_path / "bundles").iterdir())
