"""Prediction with the bands nir, red and rededge. The exact segmenter selects the strongest of them."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.deployment.helpers import CROP, SOIL, WEED, train_run
from tests.support import files
from weedbench import RowsFailed
from weedbench.data.band_files import read_bands

pytestmark = pytest.mark.slow

BANDS = ("nir", "red", "rededge")
MASK = files.create_class_mask()
PIXELS = np.array([SOIL, CROP, WEED], np.uint8)[MASK]
PLUGIN = """
import torch

def build_segmenter(classes, in_channels):
    return torch.nn.Identity()

def build_deblurrer(in_channels):
    return torch.nn.Identity()
"""


def write_band_files(directory, stem, pixels):
    for index, band in enumerate(BANDS):
        files.write_image(directory / f"{stem}_{band}.png", pixels[..., index])


@pytest.fixture(scope="module")
def band_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("bands")
    for index in range(6):
        noise = np.random.default_rng(index).integers(40, size=PIXELS.shape, dtype=np.uint8)
        write_band_files(directory / "data/images", index, PIXELS + noise)
        files.write_mask(directory / f"data/masks/{index}.png", [0, 1, 2])
    data = files.write_text(
        directory / "data/data.toml", f'classes = ["soil", "crop", "weed"]\nbands = {list(BANDS)}\n'
    )
    plugin = files.write_text(directory / "identity.py", PLUGIN)
    networks = {"seg": f"{plugin}:build_segmenter", "deblur": f"{plugin}:build_deblurrer"}
    return train_run(directory, data=str(data), **networks, scheme="sharp-restored")


def test_files_of_bands_give_one_mask_and_restored_image(band_run, image_directory, output_directory):
    write_band_files(image_directory, "a", PIXELS)
    assert band_run.predict(image_directory, out=output_directory).photo.tolist() == ["a.png"]
    assert np.array_equal(Image.open(output_directory / "masks/a.png"), MASK)
    assert np.array_equal(read_bands(output_directory / "restored/a.tif", BANDS), PIXELS)


def test_file_bands_select_bands_of_stack(band_run, tmp_path, output_directory):
    stack = np.dstack([PIXELS[..., :2], PIXELS[..., ::-1]])
    tifffile.imwrite(tmp_path / "a.tif", stack, photometric="minisblack", planarconfig="contig")
    band_run.predict(tmp_path / "a.tif", out=output_directory, file_bands="blue,green,rededge,red,nir")
    assert np.array_equal(Image.open(output_directory / "masks/a.png"), MASK)


def test_color_image_is_rejected(band_run, image_directory, output_directory):
    with pytest.raises(RowsFailed, match="nir,red,rededge are needed"):
        band_run.predict(files.write_image(image_directory / "a.png", PIXELS), out=output_directory)
