import pytest
import torch
from torch import nn

from tests.backends.torch.comparison import assert_same_outputs_and_gradients
from weedbench.backends.torch.layers import ChannelsLastInstanceNorm, ShiftedGradientConv


@pytest.mark.parametrize(("kernel_size", "node_name"), [(1, "Permute"), (3, "ShiftedGradient")])
@pytest.mark.parametrize("size", [(1, 1), (5, 9), pytest.param((61, 66), marks=pytest.mark.slow)])
def test_shifted_gradient_convolution_equals_conv2d(size, kernel_size, node_name):
    conv = nn.Conv2d(128, 136, kernel_size, padding=kernel_size // 2)
    assert_same_outputs_and_gradients(conv, ShiftedGradientConv, torch.randn(2, 128, *size), node_name=node_name)


@pytest.mark.parametrize("batch_size", [1, 3])
def test_channels_last_instance_norm_equals_instance_norm(batch_size):
    norm = nn.InstanceNorm2d(5, affine=True)
    nn.init.normal_(norm.weight)
    nn.init.normal_(norm.bias)
    images = torch.randn(batch_size, 5, 7, 9).to(memory_format=torch.channels_last)
    assert_same_outputs_and_gradients(norm, ChannelsLastInstanceNorm, images, node_name="Split")
