import re

import pytest
from torch import nn

import weedbench
from tests.support import REPOSITORY_ROOT, files
from weedbench.checks.attributes import find_network_misspellings


def create_network(**attributes):
    network = nn.Sequential(nn.Conv2d(3, 3, 1))
    for name, value in attributes.items():
        setattr(network, name, value)
    return network


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("size_mutliple", "size_multiple"),
        ("sizeMultiple", "size_multiple"),
        ("minsize", "min_size"),
        ("pad_val", "pad_value"),
        ("tiel", "tile"),
        ("los", "loss"),
        ("recipie", "recipe"),
        ("paper_recipy", "paper_recipe"),
        ("load_pretrain", "load_pretrained"),
        ("fit_anchor", "fit_anchors"),
    ],
)
def test_misspelt_instance_attribute_is_reported(name, expected):
    (message,) = find_network_misspellings(create_network(**{name: print}))
    assert f"{name!r}; did you mean {expected!r}" in message


def test_misspelt_submodule_attribute_is_reported():
    network = create_network(encoder=create_network(lr_shrae=0.1))
    (message,) = find_network_misspellings(network)
    assert "'encoder.lr_shrae'; did you mean 'lr_share'" in message


@pytest.mark.parametrize(
    "name",
    ["in_size", "win_size", "max_size", "mid_size", "tiles", "title", "time", "logs", "loss_fn", "training_steps"],
)
def test_ordinary_attribute_is_not_reported(name):
    assert list(find_network_misspellings(create_network(**{name: 1}))) == []


def test_layer_name_is_not_reported():
    assert list(find_network_misspellings(create_network(candidate=nn.Linear(1, 1)))) == []


def test_every_documented_attribute_is_known():
    section = (
        (REPOSITORY_ROOT / "docs/plugins.md").read_text("utf-8").partition("| Attribute |")[2].partition("\n\n")[0]
    )
    names = [name for line in section.splitlines()[2:] for name in re.findall(r"`(\w+)", line.split("|")[1])]
    assert len(names) > 10
    for name in names:
        assert list(find_network_misspellings(create_network(**{name: print}))) == []
        assert list(find_network_misspellings(create_network(**{name + name[-1]: print}))), name


@pytest.mark.slow
def test_plugin_check_reports_misspelt_class_attribute(tmp_path):
    code = """
from torch import nn
class Network(nn.Conv2d):
    size_mutliple = 8
def build(): return Network(3, 3, 1)
"""
    table = weedbench.check_plugin(str(files.write_text(tmp_path / "net.py", code))).set_index("check")
    assert "'size_mutliple'; did you mean 'size_multiple'" in table.found["attribute names"]


def test_plugin_check_reports_misspelt_blur_attribute(tmp_path):
    code = "def blur(image, rng): return image\nblur.raech = 3\ndef build(): return blur"
    table = weedbench.check_plugin(str(files.write_text(tmp_path / "blur.py", code)), "blur").set_index("check")
    assert "'raech'; did you mean 'reach'" in table.found["attribute names"]
