from importlib.util import find_spec

import pytest
import torch
from torch import nn

from weedbench.models.factory import build_network
from weedbench.models.input_geometry import InputGeometry
from weedbench.plugins.config import resolve_component
from weedbench.tasks import load_task
from weedbench.utils.extras import ONNX_MODULES

if not all(map(find_spec, ONNX_MODULES)):
    collect_ignore_glob = ["test_*.py"]  # these modules need the onnx extra


@pytest.fixture(scope="package")
def exported_yolo(tmp_path_factory):
    """Return a random YOLOv4-tiny, the path of its ONNX model, and a batch on which its scores vary."""
    torch.manual_seed(0)
    config = resolve_component("detector", "yolov4-tiny")
    images = torch.rand(1, 3, 96, 160)
    network = build_network(config, 2)
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        network.candidates(images)  # sets the batch norm statistics
    path = tmp_path_factory.mktemp("yolo") / "float32.onnx"
    load_task("detector").export_onnx(network, config, InputGeometry(tile=160), path)
    return network.eval(), path, images
