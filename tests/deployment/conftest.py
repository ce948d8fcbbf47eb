import pytest

from tests.deployment.helpers import train_run
from tests.support import get_tiny_plugin


@pytest.fixture(scope="package")
def run_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


@pytest.fixture(scope="package")
def exact_run(run_directory):
    """An identity deblurrer that corrupts pure blue, before a segmenter that selects the strongest channel."""
    networks = {"deblur": get_tiny_plugin("ArtifactDeblurrer"), "seg": get_tiny_plugin("ChannelSegmenter")}
    return train_run(run_directory, **networks, scheme="sharp-restored")


@pytest.fixture(scope="package")
def learned_run(run_directory):
    """A trained deblurrer, CLAHE, and a trained segmenter at half scale."""
    networks = {"deblur": get_tiny_plugin("Deblurrer"), "seg": get_tiny_plugin("Segmenter", "scale=0.5")}
    return train_run(run_directory, **networks, preprocess="clahe", scheme="sharp-restored")


@pytest.fixture(scope="package")
def detector_run(run_directory):
    """An exact detector of white rectangles, with the score 0.9."""
    return train_run(run_directory, det=get_tiny_plugin("BlobDetector", "scale=1"), scheme="sharp-sharp")


@pytest.fixture
def image_directory(tmp_path):
    return tmp_path / "images"


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "out"
