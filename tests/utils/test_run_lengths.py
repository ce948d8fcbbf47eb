import numpy as np
import pytest

from weedbench.utils.run_lengths import encode_runs


@pytest.mark.parametrize(
    ("array", "values", "lengths"),
    [([[4, 4, 1], [1, 1, 4]], [4, 1, 4], [2, 3, 1]), ([7], [7], [1]), ([], [], [])],
)
def test_encode_runs_continues_across_rows(array, values, lengths):
    assert [part.tolist() for part in encode_runs(np.array(array))] == [values, lengths]
