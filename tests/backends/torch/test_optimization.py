import copy
from importlib.util import find_spec
from unittest.mock import Mock

import pytest
import torch
from torch import nn
from torch.utils._pytree import tree_leaves
from torchvision.ops import DeformConv2d, deform_conv2d

import weedbench
from weedbench.backends.torch import allocator
from weedbench.backends.torch.deformable import GatheredDeformConv
from weedbench.backends.torch.depthwise import LargeDepthwiseConv
from weedbench.backends.torch.layers import ChannelsLastInstanceNorm, ShiftedGradientConv
from weedbench.backends.torch.optimization import optimize_for_inference, optimize_for_training
from weedbench.hardware import resolve_hardware

FLOAT32 = resolve_hardware("cpu", "float32")
BFLOAT16 = resolve_hardware("cpu", "bfloat16")
each_optimizer = pytest.mark.parametrize("optimize", [optimize_for_inference, optimize_for_training])


class DeformableNetwork(nn.Module):
    def __init__(self, uses_view=False):
        super().__init__()
        self.uses_view = uses_view
        self.stem = nn.Conv2d(3, 4, 1)
        self.norm = nn.InstanceNorm2d(4)
        self.offset = nn.Conv2d(4, 18, 1)
        self.deform = DeformConv2d(4, 3, 3, padding=1)

    def forward(self, x):
        features = self.norm(self.stem(x))
        output = self.deform(features, self.offset(features))
        return output.view(len(x), -1).view(x.shape) if self.uses_view else output


class FunctionalDeformConv(DeformConv2d):
    def forward(self, x, offset):
        return deform_conv2d(x, offset, self.weight, self.bias, padding=1)


class IndexingNetwork(nn.Module):
    """Uses only the convolution of a sequence that batch norm folding changes."""

    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(3, 3, 3, padding=1), nn.BatchNorm2d(3))
        self.layers[1].running_mean += 1

    def forward(self, x):
        return self.layers[0](x)


@each_optimizer
def test_rewrites_apply_without_changing_output(optimize, caplog):
    net = DeformableNetwork()
    images = torch.rand(2, 3, 12, 10)
    expected = net(images)
    optimized = optimize(net, FLOAT32)
    assert optimized.is_optimized
    assert not caplog.records
    assert type(optimized.net.norm) is ChannelsLastInstanceNorm
    assert type(optimized.net.deform) is GatheredDeformConv
    torch.testing.assert_close(optimized(images), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("hardware", "expected"), [(FLOAT32, ShiftedGradientConv), (BFLOAT16, LargeDepthwiseConv)])
def test_training_selects_convolution_by_precision(hardware, expected, monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX2")
    net = nn.Sequential(nn.Conv2d(3, 64, 1), nn.Conv2d(64, 64, 3, padding=1), nn.Conv2d(64, 64, 5, groups=64))
    assert {type(layer) for layer in optimize_for_training(net, hardware).net} == {expected}


@each_optimizer
@pytest.mark.parametrize(("hardware", "tolerance"), [(FLOAT32, 1e-5), (BFLOAT16, 0.1)])
def test_network_that_needs_contiguous_tensors_runs_unoptimized(optimize, hardware, tolerance):
    net = DeformableNetwork(uses_view=True)
    images = torch.rand(1, 3, 20, 20)
    expected = net(images)
    fallback = optimize(net, hardware)
    assert not fallback.is_optimized
    torch.testing.assert_close(fallback(images), expected, atol=tolerance, rtol=0)


@each_optimizer
@pytest.mark.parametrize("uses_view", [False, True])
def test_direct_deformable_convolution_runs_in_bfloat16(optimize, uses_view):
    net = DeformableNetwork(uses_view)
    net.deform = FunctionalDeformConv(4, 3, 3)
    images = torch.rand(1, 3, 20, 20)
    expected = net(images)
    torch.testing.assert_close(optimize(net, BFLOAT16)(images), expected, atol=0.1, rtol=0)


@each_optimizer
def test_fallback_logs_its_cause(optimize, caplog):
    optimize(DeformableNetwork(uses_view=True), FLOAT32)
    (record,) = caplog.records
    assert record.levelname == "WARNING"
    assert "view" in record.getMessage()


def test_network_that_folding_would_change_runs_unoptimized():
    net = IndexingNetwork().eval()
    images = torch.rand(1, 3, 20, 20)
    fallback = optimize_for_inference(net, FLOAT32)
    assert not fallback.is_optimized
    torch.testing.assert_close(fallback(images), net(images))


def test_inference_leaves_original_network_unchanged():
    net = nn.Sequential(nn.Conv2d(3, 3, 1), nn.BatchNorm2d(3))
    assert optimize_for_inference(net, FLOAT32).is_optimized
    assert [type(layer) for layer in net] == [nn.Conv2d, nn.BatchNorm2d]


@each_optimizer
def test_faulty_rewrite_is_not_used(optimize, monkeypatch):
    monkeypatch.setattr(ChannelsLastInstanceNorm, "forward", lambda self, x: torch.zeros_like(x))
    net = DeformableNetwork()
    images = torch.rand(1, 3, 12, 10)
    expected = net(images)
    fallback = optimize(net, FLOAT32)
    assert not fallback.is_optimized
    torch.testing.assert_close(fallback(images), expected)


def test_training_detects_faulty_rewrite_before_zero_initialized_layer(monkeypatch):
    monkeypatch.setattr(ChannelsLastInstanceNorm, "forward", lambda self, x: torch.zeros_like(x))
    net = DeformableNetwork()
    nn.init.zeros_(net.deform.weight)
    assert not optimize_for_training(net, FLOAT32).is_optimized


def test_training_verification_preserves_state_dict():
    net = nn.Sequential(DeformableNetwork(), nn.BatchNorm2d(3), nn.InstanceNorm2d(3, track_running_stats=True))
    expected = copy.deepcopy(net.state_dict())
    assert optimize_for_training(net, FLOAT32).is_optimized
    torch.testing.assert_close(net.state_dict(), expected, atol=0, rtol=0)


def test_training_verification_preserves_random_state():
    net = DeformableNetwork()
    net.register_forward_hook(lambda module, inputs, output: output + torch.randn_like(output))
    expected = torch.get_rng_state()
    assert optimize_for_training(net, FLOAT32).is_optimized
    assert torch.get_rng_state().equal(expected)


@each_optimizer
def test_optimization_does_not_configure_allocator(optimize, monkeypatch):
    libc = Mock()
    monkeypatch.setattr(allocator, "_load_glibc", lambda: libc)
    optimize(DeformableNetwork(), FLOAT32)(torch.rand(1, 3, 8, 8))
    libc.mallopt.assert_not_called()


@pytest.mark.slow
def test_bfloat16_inference_is_within_45_db_of_float32():
    net = weedbench.create("deblurrer", "wranet")
    for parameter in net.parameters():
        if not parameter.any():
            nn.init.normal_(parameter, std=0.02)
    # bfloat16 cannot represent column indices above 256.
    image = torch.tensor(weedbench.create("dataset", "demo", width=300, height=32).samples()[0].image[:16])
    image = image.permute(2, 0, 1)[None] / 255
    optimized = weedbench.accelerate(net, "cpu", "bfloat16")
    assert optimized.is_optimized
    with torch.no_grad():
        mse = (optimized(image) - net(image)).square().mean()
    assert 45 < -10 * mse.log10() < 90


@pytest.mark.slow
def test_bfloat16_training_computes_every_gradient():
    net = weedbench.create("deblurrer", "wranet", width=16).net
    images = torch.rand(2, 3, 16, 16)
    optimized = optimize_for_training(net, BFLOAT16)
    assert optimized.is_optimized
    net.loss(optimized(images), images).backward()
    assert all(parameter.grad.isfinite().all() for parameter in net.parameters())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "name"),
    [
        *(("deblurrer", f"{name}:width=8") for name in ("nafnet", "hinet", "mimo-unet", "mprnet")),
        ("deblurrer", "deblurganv2:backbone=mobilenet"),
        ("segmenter", "attention-unet:encoder=test_resnet"),
        ("classifier", "timm:model=test_resnet"),
        ("detector", "yolov4-tiny"),
        ("detector", "ssd:backbone=test_resnet"),
        ("detector", "faster-rcnn:backbone=test_resnet,proposals=8"),
        ("detector", "ultralytics"),
    ],
)
def test_network_family_runs_optimized_in_bfloat16(kind, name):
    if name == "ultralytics" and not find_spec(name):
        pytest.skip("needs the ultralytics extra")
    net = weedbench.create(kind, name, pretrained=False)
    images = torch.rand(2, 3, 64, 64)
    inference_net = optimize_for_inference(net, BFLOAT16)
    predictions = inference_net(torch.rand(1, 3, 16, 400) if "nafnet" in name else images[:1])
    training_net = optimize_for_training(net.net, BFLOAT16)
    target = {"boxes": torch.tensor([[9.0, 9, 50, 40]]), "labels": torch.tensor([1])}
    outputs = training_net(images, [target, target]) if kind == "detector" else training_net(images)
    sum(output.mean() for output in tree_leaves(outputs)).backward()
    gradients = [parameter.grad for parameter in net.parameters() if parameter.grad is not None]
    assert inference_net.is_optimized
    assert training_net.is_optimized
    assert gradients
    assert all(tensor.isfinite().all() for tensor in (*tree_leaves(predictions), *gradients))
