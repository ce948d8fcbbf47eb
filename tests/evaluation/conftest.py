import pytest

from tests.support import files


@pytest.fixture
def mask_dataset(tmp_path):
    """Return the TOML file of two images, p0 and p1, each with 50 pixels of crop and 16 of weed."""
    return files.write_mask_dataset(tmp_path / "field", 2)


@pytest.fixture
def predicted_masks(tmp_path):
    """Return a directory of masks for `mask_dataset`, whose only error is that the weed in p0 is labelled crop."""
    files.write_mask(tmp_path / "predictions/p0_pred.png", [0, 1, 1])
    files.write_mask(tmp_path / "predictions/p1.png", [0, 1, 2])
    return tmp_path / "predictions"
