from unittest.mock import Mock

import pytest
import torch
from torch import nn

import weedbench
from weedbench.backends.torch.winograd import WinogradConv


@pytest.mark.parametrize("size", [(64, 64), (67, 133), (261, 70), (5, 1030)])
@torch.no_grad()
def test_winograd_convolution_equals_conv2d(size):
    conv = nn.Conv2d(5, 7, 3, padding=1)
    images = torch.randn(2, 5, *size)
    expected = conv(images)
    conv.forward = Mock(side_effect=AssertionError("the direct convolution ran"))
    torch.testing.assert_close(WinogradConv(conv)(images), expected, atol=5e-5, rtol=0)


@torch.no_grad()
def test_inference_uses_winograd_for_wide_convolutions():
    net = nn.Sequential(nn.Conv2d(3, 128, 1), nn.ReLU(), nn.Conv2d(128, 128, 3, padding=1))
    optimized = weedbench.accelerate(net, "cpu", "float32")
    assert isinstance(optimized.net[2], WinogradConv)
    images = torch.rand(1, 3, 64, 64)
    torch.testing.assert_close(optimized(images), net(images), atol=1e-4, rtol=0)
