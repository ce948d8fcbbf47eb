import pytest
import torch
from torchvision.ops import DeformConv2d

from tests.backends.torch.comparison import assert_same_outputs_and_gradients
from weedbench.backends.torch.deformable import Float32DeformConvMode, GatheredDeformConv


@pytest.mark.parametrize("size", [(1, 1), (1, 7), (12, 9), (5, 13)])
def test_gathered_convolution_equals_torchvision(size):
    offsets = 4 * torch.randn(2, 18, *size)  # many point out of bounds
    inputs = torch.randn(2, 6, *size), offsets, torch.rand(2, 9, *size)
    layer = DeformConv2d(6, 4, 3, padding=1)
    assert_same_outputs_and_gradients(layer, GatheredDeformConv, *inputs, node_name="EmbeddingBag")


def test_strided_convolution_runs_under_autocast():
    layer = GatheredDeformConv(6, 4, 3, stride=2, padding=1)
    images = torch.randn(1, 6, 8, 8).bfloat16()
    offsets = torch.randn(1, 18, 4, 4).bfloat16()
    expected = DeformConv2d.forward(layer, images.float(), offsets.float())
    with torch.autocast("cpu", torch.bfloat16), Float32DeformConvMode():
        torch.testing.assert_close(layer(images, offsets), expected)
