from dataclasses import replace

import pytest
import torch

from weedbench.models.factory import build_network
from weedbench.plugins.config import resolve_component


@pytest.mark.parametrize(
    "name",
    [
        "wranet:width=16",
        "nafnet:width=2",
        "hinet:width=4",
        "mimo-unet:width=4",
        "mprnet:width=8",
        "restormer:width=4,blocks=1",
        "fftformer:width=4,blocks=1",
    ],
)
def test_deblurrer_computes_loss_of_two_bands(name):
    if "former" in name:
        pytest.importorskip("spandrel_extra_arches")
    network = build_network(replace(resolve_component("deblurrer", name), bands=("nir", "red")), 0)
    images = torch.rand(2, 2, 32, 32)
    assert network.loss(network(images), images).isfinite()
    assert network.eval()(images).shape == images.shape
