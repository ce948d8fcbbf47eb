import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from weedbench_zoo.blurs.windows import read_padded_window

RANGES = st.lists(st.integers(0, 9), min_size=2, max_size=2, unique=True).map(lambda bounds: slice(*sorted(bounds)))


@pytest.mark.parametrize("mode", ["reflect", "symmetric"])
@settings(derandomize=True, max_examples=50, deadline=None)
@given(rows=RANGES, columns=RANGES, margin=st.integers(0, 12))
def test_padded_window_equals_window_of_padded_image(mode, rows, columns, margin):
    image = np.arange(162, dtype=np.uint8).reshape(9, 9, 2)
    padded = np.pad(image, [(margin, margin), (margin, margin), (0, 0)], mode)
    expected = padded[rows.start : rows.stop + 2 * margin, columns.start : columns.stop + 2 * margin]
    np.testing.assert_array_equal(read_padded_window(image, (rows, columns), margin, margin, mode=mode), expected)
