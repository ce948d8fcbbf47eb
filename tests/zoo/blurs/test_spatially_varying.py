import numpy as np
import pytest

from tests.zoo.blurs.point_spread import measure_length
from weedbench_zoo.blurs.motion_fields import stack_components


def sample_vectors(blur, size):
    image = np.zeros((size, size, 1), np.uint8)
    return stack_components(*blur.field.sample_image_vectors(np.random.default_rng(0), image))[0, 0]


def test_wind_length_scales_kernel(create_blur):
    short_length = measure_length(create_blur("wind", length=10, gust=500))
    long_length = measure_length(create_blur("wind", length=30, gust=500))
    assert long_length == pytest.approx(3 * short_length, rel=0.2)


def test_larger_gust_gives_smoother_motion_field(create_blur):
    def measure_mean_gradient(gust):
        return sample_vectors(create_blur("wind", gust=gust), 99).diff(dim=0).abs().mean()

    assert measure_mean_gradient(8) > 4 * measure_mean_gradient(64) > 0


def test_rotation_displacement_equals_arc_length(create_blur):
    vectors = sample_vectors(create_blur("rotation", degrees=2), 400)
    assert (vectors[0, 0] - vectors[0, 300]).norm().item() == pytest.approx(300 * np.radians(2), abs=1e-3)
