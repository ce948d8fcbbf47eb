import numpy as np
import pytest

from tests.support import get_tiny_plugin
from weedbench.hardware import resolve_hardware
from weedbench.models.input_geometry import InputGeometry
from weedbench.plugins.config import resolve_component
from weedbench.tasks.restoration import RestorationPredictor


@pytest.mark.parametrize("size", [(1, 1), (37, 300), (201, 150)])
def test_restored_image_is_independent_of_tile_size(size):
    configs = [resolve_component("deblurrer", get_tiny_plugin("Deblurrer"), tile=tile) for tile in (4096, 64)]
    net = configs[0].build()
    image = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
    hardware = resolve_hardware("cpu", "float32")
    untiled, tiled = (RestorationPredictor(config, net, InputGeometry(), hardware, 0)(image) for config in configs)
    assert untiled.shape == image.shape
    assert np.abs(untiled.astype(int) - tiled).max() <= 1
