import torch
from timm.layers import ConvNormAct
from torch import nn

import weedbench


@torch.no_grad()
def test_inference_folds_batch_norm():
    net = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4)).eval()
    net[1].running_mean.normal_()
    net[1].running_var.uniform_(0.5, 2)
    optimized = weedbench.accelerate(net, "cpu", "float32")
    assert isinstance(optimized.net[1], nn.Identity)
    images = torch.rand(1, 3, 9, 11)
    torch.testing.assert_close(optimized(images), net(images))


@torch.no_grad()
def test_inference_folds_batch_norm_and_activation_of_timm_block():
    net = nn.Sequential(ConvNormAct(3, 4, 3)).eval()
    net[0].bn.running_mean.normal_()
    net[0].bn.running_var.uniform_(0.5, 2)
    optimized = weedbench.accelerate(net, "cpu", "float32")
    assert not any(isinstance(layer, nn.BatchNorm2d) for layer in optimized.modules())
    images = torch.rand(1, 3, 9, 11)
    torch.testing.assert_close(optimized(images), net(images))
