import copy

import pytest
import torch
from torch import nn

from weedbench.backends.torch.optimization import optimize_for_training
from weedbench.hardware import resolve_hardware


class FunctionalConv(nn.Conv2d):
    def forward(self, x):
        return nn.functional.conv2d(x, weight=self.weight, dilation=self.dilation)


@pytest.mark.parametrize(
    ("layer_class", "channels", "options"),
    [
        (nn.Conv2d, 24, {"kernel_size": 3, "padding": 2}),
        (nn.Conv2d, 40, {"kernel_size": 7, "padding": 6, "groups": 40}),
        (nn.ConvTranspose2d, 12, {"kernel_size": 4, "groups": 12}),
        (FunctionalConv, 24, {"kernel_size": 2}),
    ],
)
def test_dilated_convolution_has_correct_gradient_in_bfloat16(layer_class, channels, options):
    """With AVX512-BF16, the built-in gradient of each of these layers is wrong."""
    net = nn.Sequential(nn.Conv2d(3, channels, 1), layer_class(channels, channels, dilation=2, **options))
    reference = copy.deepcopy(net).double()
    images = torch.randn(2, 3, 31, 100)
    reference(images.double()).square().sum().backward()
    optimized = optimize_for_training(net, resolve_hardware("cpu", "bfloat16"))
    output_dtypes = []
    net.register_forward_hook(lambda module, inputs, output: output_dtypes.append(output.dtype))
    optimized(images).square().sum().backward()
    assert optimized.is_optimized
    assert output_dtypes == [torch.float32]
    expected = reference[1].weight.grad.float()
    torch.testing.assert_close(net[1].weight.grad, expected, atol=0.02 * expected.abs().max().item(), rtol=0)
