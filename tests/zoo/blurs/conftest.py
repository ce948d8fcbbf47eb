import numpy as np
import pytest

import weedbench


@pytest.fixture(scope="package")
def image():
    return weedbench.create("dataset", "demo", width=128, height=96).samples()[0].image


@pytest.fixture
def create_blur(tmp_path):
    """Return a function that builds a blur. The `kernels` blur gets an asymmetric, off-center kernel."""

    def create_component(component, **options):
        if component == "kernels":
            options["path"] = tmp_path / "kernels"
            options["path"].mkdir(exist_ok=True)
            np.save(options["path"] / "asymmetric.npy", np.pad(np.tri(5), [(0, 6), (0, 6)]))
        return weedbench.create("blur", component, **options)

    return create_component


@pytest.fixture
def apply_blur(create_blur):
    """Return a function that blurs an image and returns it as floats."""

    def apply_component(component, image, seed=0, **options):
        return create_blur(component, **options)(image, np.random.default_rng(seed)).astype(float)

    return apply_component
