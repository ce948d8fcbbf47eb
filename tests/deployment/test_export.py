"""Bundles that run on torch. Those with ONNX models are tested in tests/backends/onnx."""

import json
import shutil

import pytest

import weedbench
from tests.deployment.helpers import train_run, write_field_image
from tests.support import SMALL_DEMO, TINY_NETWORKS_FILE, files, get_tiny_plugin
from weedbench import WeedbenchError

pytestmark = pytest.mark.slow

PLUGINS = [get_tiny_plugin("Deblurrer"), get_tiny_plugin("Segmenter")]


@pytest.fixture(scope="module")
def bundle(learned_run, tmp_path_factory):
    directory = tmp_path_factory.mktemp("export")
    return learned_run.export(out=directory / "exported", onnx=False).rename(directory / "moved")


def test_manifest_contains_no_local_paths(bundle, learned_run):
    manifest_text = (bundle / "bundle.json").read_text()
    assert str(TINY_NETWORKS_FILE.parent) not in manifest_text
    assert str(learned_run.cache) not in manifest_text


def test_bundle_predicts_like_its_run_without_cache_or_records(bundle, learned_run, tmp_path):
    image = write_field_image(tmp_path / "a.png")
    options = {"plugin": PLUGINS, "cache": tmp_path / "empty", "records": tmp_path / "absent"}
    actual = weedbench.predict(bundle, image, out=tmp_path / "actual", **options)
    assert actual.equals(learned_run.predict(image, out=tmp_path / "expected"))


def test_bundle_needs_plugin_option_for_single_file_plugin(bundle, tmp_path):
    with pytest.raises(WeedbenchError, match="--plugin"):
        weedbench.load(bundle, cache=tmp_path)


def test_plugin_option_rejects_component_options(bundle, tmp_path):
    with pytest.raises(WeedbenchError, match="without options"):
        weedbench.load(bundle, plugin=get_tiny_plugin("Deblurrer", "width=8"), cache=tmp_path)


def test_manifest_cannot_name_code_to_load(bundle, tmp_path):
    edited_bundle = shutil.copytree(bundle, tmp_path / "edited")
    manifest = json.loads((bundle / "bundle.json").read_bytes())
    manifest["steps"][0]["name"] = PLUGINS[0]
    files.write_text(edited_bundle / "bundle.json", manifest)
    with pytest.raises(WeedbenchError, match=r"the deblurrer .* is not installed"):
        weedbench.load(edited_bundle, cache=tmp_path / "empty")


def test_export_rejects_nonempty_output_directory(bundle, learned_run):
    with pytest.raises(WeedbenchError, match="already exists"):
        learned_run.export(out=bundle, onnx=False)


@pytest.mark.parametrize(
    "options",
    [
        {"seg": get_tiny_plugin("Segmenter", f"teacher={get_tiny_plugin('Pretrained')}")},
        {"deblur": get_tiny_plugin("Deblurrer"), "joint": True, "scheme": "restored-restored"},
        {"folds": 2},
        {"test_data": f"{SMALL_DEMO},seed=1"},
    ],
    ids=["teacher", "joint", "folds", "test data"],
)
def test_bundle_holds_only_deployed_networks_of_run(options, tmp_path, caplog):
    defaults = {"seg": get_tiny_plugin("Segmenter"), "scheme": "sharp-sharp", "steps": 2}
    trained_run = train_run(tmp_path, **defaults | options)
    bundle = trained_run.export(out=tmp_path / "bundle", onnx=False)
    roles = ["deblurrer", "model"] if "deblur" in options else ["model"]
    assert sorted(path.name for path in bundle.iterdir()) == ["bundle.json", *(f"{role}.safetensors" for role in roles)]
    assert ("training_origin" in (bundle / "bundle.json").read_text()) == ("test_data" in options)
    assert ("fold 1 of 2" in caplog.text) == ("folds" in options)
    image = write_field_image(tmp_path / "a.png")
    actual = weedbench.predict(bundle, image, out=tmp_path / "actual", plugin=PLUGINS, cache=tmp_path / "empty")
    assert actual.equals(trained_run.predict(image, out=tmp_path / "expected"))
