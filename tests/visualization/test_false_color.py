import numpy as np
import pytest

from weedbench.visualization.false_color import convert_to_rgb


@pytest.mark.parametrize(
    ("bands", "expected"),
    [
        (["nir"], [0, 0, 0]),
        (["green"], [0, 0, 0]),
        (["blue", "green", "red", "nir"], [2, 1, 0]),
        (["nir", "red", "ndvi"], [1, 0, 1]),
        (["b1", "b2"], [1, 0, 1]),
    ],
)
def test_bands_map_to_display_colors(bands, expected):
    pixel = np.arange(len(bands), dtype=np.uint8).reshape(1, 1, -1)
    assert convert_to_rgb(pixel, bands).tolist() == [[expected]]
