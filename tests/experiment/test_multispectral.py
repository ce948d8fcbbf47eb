"""Images with other bands than RGB, from a dataset's files to predictions."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import weedbench
from tests.data.test_band_files import write_stack
from tests.support import files, get_tiny_plugin

pytestmark = pytest.mark.slow

BANDS = ["green", "red", "rededge", "nir"]
NETWORKS = """
from torch import nn

class Deblurrer(nn.Conv2d):
    def __init__(self, in_channels):
        super().__init__(in_channels, in_channels, 3, padding=1)

    def forward(self, images):
        return images + 0.001 * super().forward(images)

class Segmenter(nn.Module):
    '''Predicts class 1 where the near-infrared band is bright.'''

    def __init__(self, classes, band_names):
        super().__init__()
        self.index = band_names.index("nir")

    def forward(self, images):
        infrared = images[:, self.index, None] - 0.5
        return infrared * infrared.new_tensor([-1, 1]).view(1, 2, 1, 1)
"""


def create_scene(seed):
    """Return a 12-bit image, and the mask that only its near-infrared band shows."""
    rng = np.random.default_rng(seed)
    mask = rng.integers(0, 2, (4, 5), np.uint8).repeat(10, 0).repeat(10, 1)
    image = rng.integers(0, 4096, (*mask.shape, len(BANDS)), np.uint16)
    image[..., -1] = 500 + 3000 * mask.astype(np.uint16)
    return image, mask


@pytest.fixture
def data(tmp_path):
    for seed, split in enumerate(("train", "val", "test")):
        image, mask = create_scene(seed)
        files.write_image(tmp_path / f"data/{split}/masks/{seed}.png", mask)
        write_stack(tmp_path / f"data/{split}/{seed}.tif", image)
    return str(files.write_text(tmp_path / "data/field.toml", f"bands = {BANDS}\nclasses = ['soil', 'weed']"))


@pytest.mark.parametrize("bands", ["nir", "nir,green", "green,red,rededge,nir"])
def test_pipeline_predicts_from_stack_and_from_band_files(bands, data, run, tmp_path):
    networks = files.write_text(tmp_path / "networks.py", NETWORKS)
    table = run(
        data=f"{data}:bands={bands}",
        deblur=f"{networks}:Deblurrer",
        seg=f"{networks}:Segmenter",
        scheme="sharp-restored",
    )
    image, expected = create_scene(3)
    for index, band in enumerate(BANDS):
        files.write_image(tmp_path / f"new/separate_{band}.png", image[..., index])
    write_stack(tmp_path / "new/stack.tif", image)
    directories = {"out": tmp_path / "predictions", "records": tmp_path / "out", "cache": tmp_path / "cache"}
    weedbench.predict(table["run"].iloc[-1], tmp_path / "new", **directories)
    for stem in ("separate", "stack"):
        assert_array_equal(Image.open(tmp_path / f"predictions/masks/{stem}.png"), expected)
        restored = weedbench.read_bands(tmp_path / f"predictions/restored/{stem}.tif", ["nir"])
        assert_array_equal(restored[..., 0] > 127, expected)


def test_network_that_needs_rgb_is_rejected_before_training(data, run, tmp_path):
    networks = files.write_text(tmp_path / "networks.py", NETWORKS)
    with pytest.raises(weedbench.WeedbenchError, match="needs RGB"):
        run(data=data, deblur=f"{networks}:Deblurrer", seg=get_tiny_plugin("Segmenter"))
    assert run.stage_names == []
