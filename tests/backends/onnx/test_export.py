"""Export of single networks. `benchmarks/exports.py` exports every built-in network."""

import onnx
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import weedbench
from weedbench.backends.onnx.export import TOLERANCE, compare_candidates, export_onnx_model
from weedbench.backends.onnx.session import OnnxNetwork
from weedbench.hardware import DEFAULT_ONNX_CPU
from weedbench.models.factory import build_network
from weedbench.models.input_geometry import InputGeometry
from weedbench.plugins.config import resolve_component
from weedbench.tasks import load_task

pytestmark = pytest.mark.slow


class AdaptivePooling(nn.Module):
    def forward(self, images):
        return F.adaptive_avg_pool2d(images, (3, 6)) + F.interpolate(images, (3, 1), mode="area")


@pytest.fixture(scope="module")
def exported_wranet(tmp_path_factory):
    """Return a small WRA-Net with nonzero offsets, the path of its ONNX model, and the export's checks."""
    torch.manual_seed(0)
    config = resolve_component("deblurrer", "wranet:width=16,case=4")
    network = build_network(config, 0)
    for name, parameter in network.named_parameters():
        if "offset" in name or "modulator" in name:
            nn.init.normal_(parameter, std=0.3)
    path = tmp_path_factory.mktemp("wranet") / "model.onnx"
    checks = load_task("deblurrer").export_onnx(network, config, InputGeometry(), path)
    return network, path, checks


def test_export_is_checked_at_two_sizes(exported_wranet):
    _, _, checks = exported_wranet
    assert len({check["size"] for check in checks}) == 2


def test_deformable_convolution_is_exported_as_operator(exported_wranet):
    _, path, _ = exported_wranet
    assert "DeformConv" in {node.op_type for node in onnx.load(path).graph.node}


def test_model_contains_no_source_paths(exported_wranet):
    _, path, _ = exported_wranet
    assert b".py" not in path.read_bytes()


@torch.no_grad()
def test_model_matches_torch_at_size_that_export_did_not_use(exported_wranet):
    network, path, _ = exported_wranet
    images = torch.rand(2, 3, 8, 36)
    torch.testing.assert_close(OnnxNetwork(path, DEFAULT_ONNX_CPU)(images), network(images), atol=1e-4, rtol=0)


@torch.no_grad()
def test_detections_match_torch(exported_yolo):
    network, path, images = exported_yolo
    (expected,) = network(images)
    (actual,) = OnnxNetwork(path, DEFAULT_ONNX_CPU)(images)
    assert len(expected["boxes"]) > 3
    torch.testing.assert_close(actual, expected, atol=1e-2, rtol=0)


def test_adaptive_pooling_supports_dynamic_input_size():
    images = torch.rand(1, 3, 4, 11)
    torch.testing.assert_close(weedbench.accelerate(AdaptivePooling(), "cpu-onnx")(images), AdaptivePooling()(images))


@pytest.mark.parametrize(("replaced_count", "is_accepted"), [(0, True), (3, True), (4, False)])
def test_candidates_are_compared_in_any_order_with_few_unmatched(replaced_count, is_accepted):
    expected = torch.rand(100, 6, generator=torch.Generator().manual_seed(0))
    actual = expected.flip(0)
    actual[:replaced_count] += 0.5
    assert (compare_candidates(actual, expected) <= TOLERANCE) == is_accepted


@torch.no_grad()
def test_faster_rcnn_detections_match_torch(tmp_path):
    """It is traced at a fixed size, which is faster."""
    torch.manual_seed(0)
    network = build_network(resolve_component("detector", "faster-rcnn:backbone=test_resnet,proposals=20"), 2).eval()
    export_onnx_model(network, tmp_path / "model.onnx", "the network", fixed_size=96)
    images = torch.rand(1, 3, 96, 96)
    (expected,) = network(images)
    (actual,) = OnnxNetwork(tmp_path / "model.onnx", DEFAULT_ONNX_CPU)(images)
    assert len(expected["boxes"]) > 3
    torch.testing.assert_close(actual, expected, atol=1e-3, rtol=0)
