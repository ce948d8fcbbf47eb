"""The exportable form of SSD and Faster R-CNN, against torchvision's own inference."""

import pytest
import torch
from torch import nn

import weedbench

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("component", "size"),
    [
        ("ssd:backbone=test_resnet", (64, 96)),
        ("ssd:backbone=test_resnet", (96, 160)),  # over 1,000 candidates per class
        ("faster-rcnn:backbone=test_resnet,proposals=20", (96, 160)),
        ("faster-rcnn:backbone=test_resnet,proposals=450", (64, 64)),  # fewer boxes than proposals
    ],
)
@torch.no_grad()
def test_candidates_give_detections_of_forward_pass(component, size):
    torch.manual_seed(0)
    network = weedbench.create("detector", component, classes=2, pretrained=False).net
    images = torch.rand(2, 3, *size)
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
    network.train().model.backbone(images)  # sets the batch norm statistics, so that the scores vary
    network.eval()
    for boxes, scores, expected in zip(*network.candidates(images), network(images), strict=True):
        actual = weedbench.detections_from(boxes, scores)
        expected = weedbench.suppress_detections(expected)
        assert len(expected["scores"]) > 10
        torch.testing.assert_close(actual["scores"][:900], expected["scores"][:900])
        torch.testing.assert_close(actual["boxes"][:10], expected["boxes"][:10], atol=1e-3, rtol=0)
        assert actual["labels"][:10].equal(expected["labels"][:10])
