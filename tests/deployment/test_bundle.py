import json
import shlex
import shutil

import msgspec
import numpy as np
import pytest
from scipy import ndimage

import weedbench
from tests.support import REPOSITORY_ROOT, files, get_tiny_plugin
from weedbench import WeedbenchError
from weedbench.deployment.bundle import read_bundle

FORMAT_1_BUNDLE = REPOSITORY_ROOT / "tests/format-1/bundle"


@pytest.fixture
def bundle(tmp_path):
    return shutil.copytree(FORMAT_1_BUNDLE, tmp_path / "bundle")


@pytest.fixture
def manifest():
    return json.loads((FORMAT_1_BUNDLE / "bundle.json").read_bytes())


def assert_rejected(bundle, manifest, message):
    files.write_text(bundle / "bundle.json", manifest)
    with pytest.raises(weedbench.InvalidFileError, match=message):
        read_bundle(bundle)


@pytest.mark.parametrize("path", [FORMAT_1_BUNDLE, FORMAT_1_BUNDLE / "bundle.json"], ids=["directory", "manifest"])
def test_format_1_bundle_applies_its_unsharp_mask(path):
    image = np.random.default_rng(0).integers(100, 150, (20, 30, 3), np.uint8)
    smoothed = ndimage.gaussian_filter(image.astype(float), (1, 1, 0), mode="mirror")
    restored = weedbench.load(path, precision="float32")(image).restored
    assert restored == pytest.approx(image + 0.5 * (image - smoothed), abs=0.51)


def test_format_1_manifest_round_trips(manifest):
    assert json.loads(msgspec.json.encode(read_bundle(FORMAT_1_BUNDLE).manifest)) == manifest


def test_newer_format_is_rejected_before_other_fields(bundle):
    assert_rejected(bundle, {"format": 3}, "bundle format 3 needs a newer weedbench")


def test_truncated_manifest_is_rejected(bundle):
    assert_rejected(bundle, '{"format": 1, ', "invalid JSON")


@pytest.mark.parametrize("field", ["format", "run", "classes", "steps", "files", "provenance"])
def test_missing_field_is_named(field, bundle, manifest):
    del manifest[field]
    assert_rejected(bundle, manifest, f"`{field}`")


@pytest.mark.parametrize("name", ["../weights.safetensors", "nested/weights.safetensors", "..", ""])
def test_file_outside_bundle_directory_is_rejected(name, bundle, manifest):
    manifest["files"][name] = manifest["files"]["deblurrer.safetensors"]
    assert_rejected(bundle, manifest, "not the name of a file inside the bundle")


@pytest.mark.parametrize("fields", [{"weights": "other"}, {"onnx": "other"}, {"options": {"psf": {"file": "other"}}}])
def test_reference_to_file_without_checksum_is_rejected(fields, bundle, manifest):
    manifest["steps"][0] |= fields
    assert_rejected(bundle, manifest, "'other', which is not in `files`")


def test_network_without_weights_is_rejected(bundle, manifest):
    del manifest["steps"][0]["weights"]
    assert_rejected(bundle, manifest, "needs `weights`")


def test_network_of_unregistered_task_is_rejected(bundle, manifest):
    manifest["steps"][0]["kind"] = "counter"
    assert_rejected(bundle, manifest, "no registered task.*'counter'")


def test_modified_file_is_rejected(bundle):
    files.write_text(bundle / "deblurrer.safetensors", "other content")
    with pytest.raises(WeedbenchError, match=r"deblurrer\.safetensors: .*checksum"):
        read_bundle(bundle)


def test_missing_file_is_rejected(bundle):
    (bundle / "deblurrer.safetensors").unlink()
    with pytest.raises(WeedbenchError, match=r"deblurrer\.safetensors: missing"):
        read_bundle(bundle)


def test_directory_without_manifest_is_rejected(tmp_path):
    with pytest.raises(WeedbenchError, match="neither a run id"):
        weedbench.load(tmp_path)


@pytest.mark.slow
def test_run_loads_without_its_cache_given_its_single_file_plugins(learned_run, tmp_path):
    options = {"records": learned_run.records, "cache": tmp_path}
    with pytest.raises(WeedbenchError, match=r"--plugin PATH/tiny\.py:Deblurrer"):
        weedbench.load(learned_run.id, **options)
    plugins = [get_tiny_plugin("Deblurrer"), get_tiny_plugin("Segmenter")]
    image = np.random.default_rng(0).integers(100, 150, (20, 30, 3), np.uint8)
    actual = weedbench.load(learned_run.id, plugin=plugins, **options)(image)
    assert np.array_equal(actual.restored, learned_run.load()(image).restored)


@pytest.mark.slow
def test_weights_are_found_in_cache_without_weights_directory(learned_run, tmp_path):
    records = shutil.copytree(learned_run.records, tmp_path / "out", ignore=shutil.ignore_patterns("weights"))
    assert weedbench.load(learned_run.id, records=records, cache=learned_run.cache).run == learned_run.id


@pytest.mark.slow
def test_missing_weights_error_contains_command_that_retrains_run(run, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = {"deblur": "unsharp:sigma=1", "seg": "unet:width=[2,4]", "select": True, "clahe": True, "seed": 3}
    (run_id,) = run(**options, blur="linear:length=4,angle=10", scheme="sharp-restored", precision="auto").run
    shutil.rmtree("out/weights")
    with pytest.raises(WeedbenchError, match="train it again") as raised:
        weedbench.load(run_id, records="out", cache="other")
    _, *arguments = shlex.split(str(raised.value).splitlines()[-1])
    assert [row["run"] for row in cli(*arguments, "--hardware", "cpu", "--cache", "other", "--json")] == [run_id]
    pipeline = weedbench.load(run_id, records="retrained", cache="empty")
    assert pipeline(np.zeros((48, 64, 3), np.uint8)).mask.shape == (48, 64)
