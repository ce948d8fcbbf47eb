"""`load`, `predict` and `export` run the code of the run, or raise an error."""

import json
import shlex
import shutil

import numpy as np
import pytest

import weedbench
from tests.deployment.helpers import train_run, write_field_image
from tests.plugins.conftest import install_plugin  # noqa: F401
from tests.support import REPOSITORY_ROOT, files, get_tiny_plugin
from weedbench import WeedbenchError

pytestmark = pytest.mark.slow

SEGMENTER = get_tiny_plugin("ChannelSegmenter")
REVERSE_CHANNELS = "def build(): return lambda image: image[..., ::-1].copy()\n"
KEEP_CHANNELS = "def build(): return lambda image: image\n"
RED_IMAGE = np.full((16, 16, 3), (200, 0, 0), np.uint8)
PACKAGE_HOOK = """
@weedbench.hookimpl
def weedbench_components():
    return [weedbench.Component("preprocess", "reverse", "reverse_package:build", revision=1)]
"""


@pytest.fixture
def own_clahe(tmp_path):
    return files.write_text(tmp_path / "clahe.py", REVERSE_CHANNELS)


@pytest.fixture
def own_run(own_clahe, tmp_path):
    return train_run(tmp_path, seg=SEGMENTER, preprocess=str(own_clahe), scheme="sharp-sharp")


@pytest.fixture
def edit_format_1_bundle(tmp_path):
    def edit(version, source=None, revision=1):
        bundle = shutil.copytree(REPOSITORY_ROOT / "tests/format-1/bundle", tmp_path / "bundle")
        manifest = json.loads((bundle / "bundle.json").read_bytes())
        manifest["provenance"]["versions"]["weedbench"] = version
        manifest["provenance"]["spec"]["deblurrer"]["revision"] = revision
        manifest["steps"][0]["source"] = source or manifest["steps"][0]["source"]
        return files.write_text(bundle / "bundle.json", manifest)

    return edit


def test_bundle_of_own_clahe_never_runs_built_in(own_run, own_clahe, tmp_path):
    bundle = own_run.export(out=tmp_path / "bundle", onnx=False)
    with pytest.raises(WeedbenchError, match=r"not the built-in.*--plugin PATH/clahe\.py:build"):
        weedbench.load(bundle, plugin=SEGMENTER, cache=tmp_path / "empty")
    pipeline = weedbench.load(bundle, plugin=[SEGMENTER, str(own_clahe)], cache=tmp_path / "empty")
    assert (pipeline(RED_IMAGE).mask == 2).all()


def test_error_for_changed_file_contains_command_that_runs(own_run, own_clahe, cli, tmp_path, monkeypatch):
    own_clahe.write_text(KEEP_CHANNELS)
    with pytest.raises(WeedbenchError, match="source digest") as raised:
        own_run.export(out=tmp_path / "bundle", onnx=False)
    monkeypatch.chdir(tmp_path)
    own_clahe.write_text(REVERSE_CHANNELS)
    _, *arguments = shlex.split(str(raised.value).splitlines()[-1])
    (row,) = cli(*arguments, "--hardware", "cpu", "--precision", "float32", "--cache", own_run.cache, "--json")
    assert row["run"] == own_run.id


def test_explicit_plugin_runs_changed_code_but_resumes_no_other_outputs(own_run, own_clahe, tmp_path, caplog):
    image = write_field_image(tmp_path / "images/a.png")
    own_run.predict(image, out=tmp_path / "predictions")
    own_clahe.write_text(KEEP_CHANNELS)
    assert (own_run.load(plugin=str(own_clahe))(RED_IMAGE).mask == 0).all()
    assert "source digest" in caplog.text
    with pytest.raises(WeedbenchError, match="other plugin code"):
        own_run.predict(image, out=tmp_path / "predictions", plugin=str(own_clahe))


def test_packaged_plugin_needs_no_cache_but_must_be_unchanged(install_plugin, tmp_path):  # noqa: F811
    path = install_plugin("reverse", "reverse_package", PACKAGE_HOOK + REVERSE_CHANNELS)
    run = train_run(tmp_path, seg=SEGMENTER, preprocess="reverse", scheme="sharp-sharp")
    shutil.rmtree(run.cache)
    assert (run.load(plugin=SEGMENTER)(RED_IMAGE).mask == 2).all()
    path.write_text(path.read_text().replace(REVERSE_CHANNELS, KEEP_CHANNELS))
    with pytest.raises(WeedbenchError, match="'reverse' has changed since the run: its source digest"):
        run.load(plugin=SEGMENTER)


def test_built_in_of_other_revision_is_rejected(edit_format_1_bundle):
    with pytest.raises(WeedbenchError, match=r"its revision is \d+, not 99\. Use weedbench 0\.2\.0"):
        weedbench.load(edit_format_1_bundle("0.2.0", revision=99))


def test_bundle_loads_after_revision_of_training_alone(tmp_path):
    segmenter = "steadynet:encoder=convnext_atto,pretrained=false,crop=64"
    run = train_run(tmp_path, seg=segmenter, scheme="sharp-sharp", steps=1)
    path = run.export(out=tmp_path / "bundle", onnx=False) / "bundle.json"
    manifest = json.loads(path.read_bytes())
    manifest["provenance"]["spec"]["model"]["revision"] = 1
    path.write_text(json.dumps(manifest))
    np.testing.assert_array_equal(weedbench.load(path.parent)(RED_IMAGE).mask, run.load()(RED_IMAGE).mask)


@pytest.mark.parametrize(("inference_revision", "expected"), [(None, [3]), (2, [2, 3]), (1, [1, 2, 3])])
def test_component_supports_revisions_since_inference_revision(inference_revision, expected):
    component = weedbench.Component("segmenter", "net", "net:build", revision=3, inference_revision=inference_revision)
    assert [revision for revision in range(1, 5) if component.supports_revision(revision)] == expected


def test_format_1_step_with_other_digest_is_not_built_in(edit_format_1_bundle):
    with pytest.raises(WeedbenchError, match="not the built-in"):
        weedbench.load(edit_format_1_bundle("0.2.0", source="other"))


def test_built_in_with_digest_from_before_release_0_2_loads(edit_format_1_bundle):
    assert weedbench.load(edit_format_1_bundle("0.1.0", source="other"))(RED_IMAGE).restored.shape == RED_IMAGE.shape
