"""An int8 run on two bands, and its bundle."""

import json

import numpy as np
import onnx
import pytest

import weedbench
from tests.backends.onnx.isolation import run_documented_program
from tests.deployment.helpers import train_run
from tests.support import files
from weedbench.deployment.bundle import read_manifest

pytestmark = pytest.mark.slow

PLUGIN = """
from torch import nn

def build(classes, in_channels):
    return nn.Sequential(nn.Conv2d(in_channels, 8, 3, padding=1), nn.ReLU(), nn.Conv2d(8, classes, 1, bias=False))
"""
SETTINGS = """
classes = ["soil", "beet", "thistle"]
roles = {thistle = "weed"}
bands = ["nir", "red"]
gsd_mm = 2.5
"""


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    directory = tmp_path_factory.mktemp("bands")
    rng = np.random.default_rng(0)
    for index in range(8):
        for band in ("nir", "red"):
            files.write_image(directory / f"field/images/p{index}_{band}.png", rng.integers(0, 256, (30, 40), np.uint8))
        files.write_mask(directory / f"field/masks/p{index}.png", [0, 1, 2])
    data = files.write_text(directory / "field/data.toml", SETTINGS)
    plugin = f"{files.write_text(directory / 'net.py', PLUGIN)}:build:crop=16"
    trained_run = train_run(directory, data=data, seg=plugin, scheme="sharp-sharp", steps=2, precision="int8")
    return trained_run.export(out=directory / "bundle")


def test_bundle_carries_bands_scale_and_roles_of_dataset(bundle):
    manifest = read_manifest(bundle)
    assert (manifest.bands, manifest.gsd_mm, manifest.class_roles) == (("nir", "red"), 2.5, {"thistle": "weed"})


def test_pipeline_model_states_classes_bands_and_scale(bundle):
    metadata = {entry.key: json.loads(entry.value) for entry in onnx.load(bundle / "pipeline.onnx").metadata_props}
    assert metadata["classes"] == ["soil", "beet", "thistle"]
    assert (metadata["bands"], metadata["gsd_mm"]) == (["nir", "red"], 2.5)


def test_pipeline_model_matches_predict(bundle, tmp_path):
    frame = np.random.default_rng(1).integers(0, 256, (21, 33, 2), np.uint8)
    mask, _ = run_documented_program(bundle / "pipeline.onnx", frame, tmp_path)
    assert len(np.unique(mask)) > 1
    assert np.mean(mask == weedbench.load(bundle, cache=tmp_path)(frame).mask) > 0.995
