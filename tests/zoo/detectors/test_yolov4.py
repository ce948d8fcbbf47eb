import pytest
import timm
import torch
from torch import nn

import weedbench
from weedbench.profiling.operations import count_operations, count_parameters


@pytest.mark.slow
@pytest.mark.parametrize(("name", "expected"), [("yolov4", 64_363_101), ("yolov4-tiny", 6_056_606)])
def test_parameter_count_matches_darknet(name, expected):
    assert count_parameters(weedbench.create("detector", name, classes=80)) == expected


@pytest.mark.slow
@pytest.mark.parametrize(("name", "expected"), [("yolov4", 30_052_385_792), ("yolov4-tiny", 3_453_938_176)])
def test_mac_count_matches_darknet(name, expected):
    network = weedbench.create("detector", name, classes=80)
    assert count_operations(network, torch.rand(1, 3, 416, 416)).macs == expected


def list_timm_kernels(stage):
    """Return the kernels of a timm CSP stage in Darknet's order."""
    skip_kernel, branch_kernel = stage.conv_exp.conv.weight.chunk(2)
    block_kernels = [layer.conv.weight for block in stage.blocks for layer in (block.conv1, block.conv2)]
    merge_kernel = torch.cat(stage.conv_transition.conv.weight.chunk(2, 1)[::-1], 1)
    return [
        stage.conv_down.conv.weight,
        skip_kernel,
        branch_kernel,
        *block_kernels,
        stage.conv_transition_b.conv.weight,
        merge_kernel,
    ]


@pytest.mark.slow
@torch.no_grad()
def test_backbone_matches_timm():
    backbone = nn.Sequential(*weedbench.create("detector", "yolov4").net.backbone)
    reference = timm.create_model("cspdarknet53", act_layer="mish", zero_init_last=False).eval()
    kernels = [reference.stem.conv1.conv.weight]
    for stage in reference.stages:
        kernels += list_timm_kernels(stage)
    convs = [module for module in backbone.modules() if isinstance(module, nn.Conv2d)]
    for conv, kernel in zip(convs, kernels, strict=True):
        conv.weight.copy_(kernel)

    images = torch.rand(1, 3, 64, 64)
    torch.testing.assert_close(backbone(images), reference.forward_features(images), rtol=1e-3, atol=1e-4)


def test_fit_anchors_recovers_cluster_centers():
    network = weedbench.create("detector", "yolov4-tiny").net
    cluster_centers = torch.tensor([[5.0, 6], [9, 20], [30, 12], [40, 40], [50, 90], [99, 80]])
    noise = 0.01 * torch.randn(120, 2, generator=torch.Generator().manual_seed(0))
    network.fit_anchors(cluster_centers.repeat(20, 1) * (1 + noise))
    torch.testing.assert_close(network.anchors.view(6, 2), cluster_centers, rtol=0.02, atol=0)
