"""The operators around the networks. test_runs.py tests the pipeline.onnx of a bundle."""

import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from torch import nn

from weedbench.backends.onnx.export import export_onnx_model
from weedbench.backends.onnx.pipeline_model import ExportedNetwork, write_pipeline_model
from weedbench.hardware import resolve_hardware
from weedbench.models.factory import create_constraint_placeholder
from weedbench.models.input_geometry import InputGeometry
from weedbench.plugins.config import ComponentConfig
from weedbench.tasks import load_task
from weedbench.utils.extras import import_onnxruntime

pytestmark = pytest.mark.slow

BAND_COUNT = 4
sizes = st.tuples(st.integers(1, 45), st.integers(1, 45))
geometries = st.sampled_from([0.3, 0.5, 1, 1.5]).map(InputGeometry) | st.just(InputGeometry(resize=16))
constraint_sets = st.fixed_dictionaries(
    {}, optional={"size_multiple": st.sampled_from([2, 16]), "min_size": st.just(20), "pad_value": st.just(0.9)}
)


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    """Export one convolution, which serves as both networks. Its output depends on the padding, and exceeds [0, 1]."""
    torch.manual_seed(0)
    network = nn.Conv2d(BAND_COUNT, BAND_COUNT, 5, padding=2)
    network.band_count = BAND_COUNT
    with torch.no_grad():
        network.weight.normal_(std=0.2)
        network.bias.copy_(0.5 - 0.5 * network.weight.sum((1, 2, 3)))
    path = tmp_path_factory.mktemp("pipeline") / "model.onnx"
    export_onnx_model(network, path, "the network")
    return path


def run_predictor(kind, network, frame):
    placeholder = create_constraint_placeholder({**network.constraints, "band_count": BAND_COUNT})
    config = ComponentConfig.from_name(kind, "convolution")
    hardware = resolve_hardware("cpu-onnx")
    return load_task(kind).predictor(config, placeholder, network.geometry, hardware, BAND_COUNT, network.path)(frame)


@settings(max_examples=40)
@example((5, 7), InputGeometry(0.5), {}, None)  # 2.5 and 3.5 round to even
@example((8, 30), InputGeometry(), {"size_multiple": 16}, None)  # the padding of 8 rows cannot be reflected
@example((9, 30), InputGeometry(), {"size_multiple": 16}, None)
@given(sizes, geometries, constraint_sets, st.none() | constraint_sets)
def test_mask_matches_predictors(model_path, size, geometry, constraints, deblurrer_constraints):
    frame = np.random.default_rng(0).integers(0, 256, (*size, BAND_COUNT), np.uint8)
    segmenter = ExportedNetwork(model_path, geometry, constraints)
    deblurrers = []
    restored = frame
    if deblurrer_constraints is not None:
        deblurrers.append(ExportedNetwork(model_path, InputGeometry(), deblurrer_constraints))
        restored = run_predictor("deblurrer", deblurrers[0], frame)
    path = model_path.with_name("pipeline.onnx")
    write_pipeline_model(path, deblurrers, segmenter, BAND_COUNT, {})
    (actual,) = import_onnxruntime().InferenceSession(path).run(None, {"frame": frame})
    assert (actual.dtype, actual.shape) == (np.uint8, size)
    assert np.mean(actual != run_predictor("segmenter", segmenter, restored)) <= 0.002
