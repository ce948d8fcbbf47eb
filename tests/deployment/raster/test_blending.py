import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from weedbench.deployment.raster.blending import WindowBlender
from weedbench.deployment.raster.windows import AxisLayout, get_region_shape, list_windows

LAYOUT = AxisLayout(block_size=64, context_size=4, blend_size=16)


def blend_raster(height, width, predict_window):
    blender = WindowBlender()
    outputs = {}
    for window in list_windows((LAYOUT, LAYOUT), height, width):
        for name, planes in blender.blend_window(window, predict_window(window)).items():
            outputs.setdefault(name, np.full((len(planes), height, width), -1))[:, *window.block] = planes
    return outputs


@given(height=st.integers(1, 300), width=st.integers(1, 300))
def test_windows_that_agree_are_unchanged(height, width):
    image = np.random.default_rng(0).integers(256, size=(2, height, width), dtype=np.uint8)
    outputs = blend_raster(height, width, lambda window: {"restored": image[:, *window.region].copy()})
    assert np.array_equal(outputs["restored"], image)


def test_windows_that_disagree_fade_into_each_other():
    def predict_checkerboard(window):
        level = 160 * ((window.rows.index + window.columns.index) % 2)
        return {"restored": np.full((1, *get_region_shape(window.region)), level, np.uint8)}

    restored = blend_raster(200, 200, predict_checkerboard)["restored"]
    assert np.abs(np.diff(restored, axis=1)).max() == np.abs(np.diff(restored, axis=2)).max() == 160 / 16


def test_disputed_pixels_follow_blended_probabilities():
    def predict_window(window):
        index = window.columns.index
        shape = get_region_shape(window.region)
        probabilities = np.array([[255, 0], [85, 170]], np.uint8)[index, :, None, None] * np.ones(shape, np.uint8)
        return {"mask": np.full((1, *shape), index, np.uint8), "probabilities": probabilities}

    # The second class wins where 170 * weight > 127.5: after three quarters of the 16 blended pixels.
    assert blend_raster(1, 128, predict_window)["mask"].argmax() == 64 + 12
