import pytest
import torch
from torch import nn

from tests.backends.torch.comparison import assert_same_outputs_and_gradients
from weedbench.backends.torch.depthwise import LargeDepthwiseConv


@pytest.mark.parametrize(
    ("kernel_size", "padding", "size"),
    [(7, 3, (10, 13)), (7, 3, (1, 2)), ((5, 4), (0, 3), (33, 20)), (5, "same", (6, 6))],
)
def test_depthwise_convolution_equals_conv2d_in_bfloat16(kernel_size, padding, size):
    conv = nn.Conv2d(24, 24, kernel_size, padding=padding, groups=24)
    conv.register_forward_hook(lambda module, inputs, output: output.float())
    images = torch.randn(3, 24, *size).to(memory_format=torch.channels_last)
    node_name = None if padding == "same" else "Depthwise"  # string padding uses the built-in gradient
    with torch.autocast("cpu", torch.bfloat16):
        assert_same_outputs_and_gradients(conv, LargeDepthwiseConv, images, node_name=node_name, tolerance=0.02)
