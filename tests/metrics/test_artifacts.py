import numpy as np
import pytest

import weedbench
from weedbench.metrics.artifacts import find_restoration_artifact

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def sharp():
    return weedbench.create("dataset", "demo", width=320, height=200).samples()[0].image


@pytest.mark.parametrize("seed", range(6))
def test_perfect_restoration_is_not_an_artifact(seed, sharp):
    blurred = weedbench.create("blur", "trajectory-paper")(sharp, np.random.default_rng(seed))
    assert find_restoration_artifact(blurred, sharp) is None


@pytest.mark.parametrize(
    "values", [0, 255, np.random.default_rng(0).integers(0, 256, (72, 64, 3))], ids=["black", "white", "noise"]
)
def test_corrupted_block_is_located(values, sharp):
    restored = sharp.copy()
    restored[128:, 64:128] = values
    assert find_restoration_artifact(sharp, restored) == (96, 164)
