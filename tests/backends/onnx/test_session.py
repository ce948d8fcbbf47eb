"""The GPU providers are mocked, so these tests check only what is passed to ONNX Runtime."""

import os
from unittest.mock import Mock

import onnx
import pytest
import torch
from onnx import numpy_helper
from torch import nn

from weedbench import WeedbenchError
from weedbench.backends.onnx import session
from weedbench.backends.onnx.export import export_onnx_model
from weedbench.backends.onnx.quantization import quantize_onnx_model
from weedbench.hardware import DEFAULT_ONNX_CPU, Hardware

pytestmark = pytest.mark.slow

TENSORRT_INT8 = Hardware("cuda", "int8", "", 1, provider="TensorrtExecutionProvider")
IMAGES = torch.rand(1, 3, 16, 16, generator=torch.Generator().manual_seed(0))


@pytest.fixture(scope="module")
def model_paths(tmp_path_factory):
    torch.manual_seed(0)
    directory = tmp_path_factory.mktemp("models")
    paths = {name: directory / f"{name}.onnx" for name in ("float32", "symmetric", "asymmetric")}
    net = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.Conv2d(8, 8, 3), nn.ReLU(), nn.Conv2d(8, 3, 1)).eval()
    export_onnx_model(net, paths["float32"], "the network", fixed_size=16)
    quantize_onnx_model(paths["float32"], [IMAGES], paths["symmetric"], symmetric=TENSORRT_INT8.needs_symmetric_int8)
    quantize_onnx_model(paths["float32"], [IMAGES], paths["asymmetric"], DEFAULT_ONNX_CPU.needs_symmetric_int8)
    return paths


@pytest.fixture
def session_settings(monkeypatch):
    """Mock the session, and return a dictionary that receives its provider options and the TF32 variable."""
    settings = {}

    def create_session(content, options, providers, provider_options, enable_fallback):
        settings.update(provider_options[0], tf32_override=os.environ.get("NVIDIA_TF32_OVERRIDE"))
        return Mock(get_providers=lambda: providers)

    monkeypatch.delenv("NVIDIA_TF32_OVERRIDE", raising=False)
    monkeypatch.setattr(session.onnxruntime, "InferenceSession", create_session)
    return settings


def test_symmetric_model_has_only_int8_zero_points_of_0(model_paths):
    graph = onnx.load(model_paths["symmetric"]).graph
    tensors = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    zero_points = [tensors[node.input[2]] for node in graph.node if node.op_type.lower().endswith("quantizelinear")]
    assert {str(array.dtype) for array in zero_points} == {"int8"}
    assert not any(array.any() for array in zero_points)


def test_symmetric_model_approximates_float32(model_paths):
    actual = session.OnnxNetwork(model_paths["symmetric"], DEFAULT_ONNX_CPU)(IMAGES)
    expected = session.OnnxNetwork(model_paths["float32"], DEFAULT_ONNX_CPU)(IMAGES)
    assert 0 < (actual - expected).abs().max() < 0.1 * expected.abs().max()


def test_tensorrt_rejects_asymmetric_model(model_paths, session_settings):
    with pytest.raises(WeedbenchError, match=r"asymmetric\.onnx.*TensorRT needs symmetric int8"):
        session.OnnxNetwork(model_paths["asymmetric"], TENSORRT_INT8)


def test_tensorrt_starts_in_int8_without_tf32(model_paths, session_settings):
    session.OnnxNetwork(model_paths["symmetric"], TENSORRT_INT8)
    assert session_settings == {"device_id": "0", "trt_int8_enable": "True", "tf32_override": "0"}
    assert "NVIDIA_TF32_OVERRIDE" not in os.environ


def test_cuda_provider_starts_without_tf32(model_paths, session_settings):
    session.OnnxNetwork(model_paths["float32"], Hardware("cuda:1", "float32", "", 1, provider="CUDAExecutionProvider"))
    assert session_settings == {"device_id": "1", "use_tf32": "0", "tf32_override": None}
