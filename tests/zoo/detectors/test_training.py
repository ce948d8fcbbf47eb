from importlib.util import find_spec

import pytest
import torch

import weedbench
from weedbench.plugins.scaffold import write_package

pytestmark = pytest.mark.slow
requires_ultralytics = pytest.mark.skipif(not find_spec("ultralytics"), reason="requires the ultralytics extra")


@pytest.mark.parametrize(
    "component",
    [
        "yolov4-tiny",
        "yolov4-tiny:attention=true,loss=squared",
        "ssd",
        "faster-rcnn",
        pytest.param("ultralytics", marks=requires_ultralytics),
    ],
)
def test_images_without_objects_produce_gradients(component):
    network = weedbench.create("detector", component, pretrained=False).net.train()
    empty_target = {"boxes": torch.zeros(0, 4), "labels": torch.zeros(0, dtype=torch.int64)}
    network(torch.rand(2, 3, 64, 64), [empty_target, empty_target]).backward()
    assert any(parameter.grad is not None and parameter.grad.any() for parameter in network.parameters())


def test_template_detector_learns_demo_dataset(run, tmp_path):
    plugin_file = next(write_package("detector", "custom", tmp_path).rglob("detector.py"))
    table = run(
        det=f"{plugin_file}:crop=96,lr=0.01", data="demo:images=18,width=96,height=96", scheme="sharp-sharp", steps=120
    )
    (row,) = table.to_dict("records")
    assert row["ap50_crop"] > 0.6
    assert "ap50_soil" not in row
    assert row["measured_on"].startswith("sharp test")
    assert row["measured_on"].endswith("synthetic_000")
