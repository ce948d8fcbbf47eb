import numpy as np
import pytest

import weedbench


@pytest.fixture(scope="session")
def create_image_pair():
    """Return a function that creates a blurred image and its sharp original."""

    def create(width, height, seed=0):
        sharp = weedbench.create("dataset", "demo", width=width, height=height, seed=seed).samples()[0].image
        return weedbench.create("blur", "trajectory")(sharp, np.random.default_rng(seed)), sharp

    return create
