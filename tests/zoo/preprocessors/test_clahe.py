import numpy as np
import pytest

import weedbench
from weedbench_zoo.preprocessors.clahe import equalize_channel

cv2 = pytest.importorskip("cv2")
pytestmark = pytest.mark.parametrize(("clip", "grid"), [(2.0, 8), (5.0, 4)])


@pytest.fixture(scope="module")
def image():
    return weedbench.create("dataset", "demo", width=512, height=384).samples()[0].image


def equalize_with_opencv(channel, clip, grid):
    return cv2.createCLAHE(clip, (grid, grid)).apply(np.ascontiguousarray(channel))


def test_equalized_channel_matches_opencv(image, clip, grid):
    channel = image[:96, :128, 1]
    actual = equalize_channel(channel, clip, grid).astype(int)
    assert np.abs(actual - equalize_with_opencv(channel, clip, grid)).max() <= 1


@pytest.mark.parametrize("band_count", [1, 2, 4])
def test_other_band_counts_are_equalized_by_band(image, clip, grid, band_count):
    bands = image[:96, :128, np.arange(band_count) % 3]
    expected = np.dstack([equalize_with_opencv(bands[..., index], clip, grid) for index in range(band_count)])
    actual = weedbench.create("preprocess", "clahe", clip=clip, grid=grid)(bands).astype(int)
    np.testing.assert_allclose(actual, expected, atol=1)


def test_patch_equals_crop_of_equalized_image(image, clip, grid):
    clahe = weedbench.create("preprocess", "clahe", clip=clip, grid=grid)
    image = image[:101, :131]
    window = np.s_[30:101, 7:66]
    actual = clahe.process_patch(image[window], window, image.shape[:2], clahe.compute_image_statistics(image))
    np.testing.assert_array_equal(actual, clahe(image)[window])


def test_color_image_approximates_opencv(image, clip, grid):
    lab = cv2.cvtColor(image, cv2.COLOR_RGB2LAB)
    lab[..., 0] = equalize_with_opencv(lab[..., 0], clip, grid)
    expected = cv2.cvtColor(lab, cv2.COLOR_LAB2RGB)
    actual = weedbench.create("preprocess", "clahe", clip=clip, grid=grid)(image).astype(int)
    # OpenCV's CIELAB has a different white point, and equalization amplifies rounding differences.
    assert np.abs(actual - expected).mean() < 3 < np.abs(actual - image).mean()
