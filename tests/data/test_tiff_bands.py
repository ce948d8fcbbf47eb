import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

from weedbench import InvalidFileError, read_image, read_mask

BANDS = np.random.default_rng(0).integers(0, 256, (32, 40, 8), np.uint8)
RGB = BANDS[..., :3]


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("band_count", [3, 4, 5, 8])
@pytest.mark.parametrize("layout", ["contig", "separate", None], ids=["interleaved", "planar", "pages"])
def test_stack_is_rejected_as_image_and_mask(layout, band_count, dtype, tmp_path):
    path = tmp_path / "stack.tif"
    bands = BANDS[..., :band_count].astype(dtype)
    stored = bands if layout == "contig" else bands.transpose(2, 0, 1)
    tifffile.imwrite(path, stored, photometric="minisblack", planarconfig=layout)
    with pytest.raises(InvalidFileError, match=f"has {band_count} bands.*multispectral"):
        read_image(path)
    with pytest.raises(InvalidFileError, match=f"has {band_count} bands"):
        read_mask(path, {0: 0})


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("tag", ["unspecified", "unassalpha"])
def test_near_infrared_band_is_rejected(tag, dtype, tmp_path):
    bands = BANDS[..., :4].astype(dtype)
    bands[:20] = 0  # the fill around an orthomosaic
    tifffile.imwrite(tmp_path / "image.tif", bands, photometric="rgb", extrasamples=[tag])
    with pytest.raises(InvalidFileError, match="has 4 bands"):
        read_image(tmp_path / "image.tif")


@pytest.mark.parametrize("alpha", [0, 128, 255, np.clip(np.arange(40) * 20 - 300, 0, 255)])
def test_alpha_band_is_accepted(alpha, tmp_path):
    tifffile.imwrite(tmp_path / "image.tif", np.dstack([RGB, np.full((32, 40), alpha, np.uint8)]))
    assert_array_equal(read_image(tmp_path / "image.tif"), RGB)


def test_cmyk_is_accepted(tmp_path):
    Image.fromarray(RGB).convert("CMYK").save(tmp_path / "image.tif")
    assert_array_equal(read_image(tmp_path / "image.tif"), RGB)


@pytest.mark.parametrize(
    ("page", "options"),
    [
        (RGB[::2, ::2], {"subfiletype": 1}),
        (RGB[::4, ::4], {}),
        (np.ones((32, 40), bool), {"subfiletype": 4, "photometric": "mask"}),
    ],
    ids=["pyramid", "thumbnail", "transparency mask"],
)
def test_auxiliary_page_is_accepted(page, options, tmp_path):
    with tifffile.TiffWriter(tmp_path / "image.tif") as writer:
        writer.write(RGB)
        writer.write(page, **options)
    assert_array_equal(read_image(tmp_path / "image.tif"), RGB)


def test_constant_padding_band_is_accepted(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
    Image.fromarray(pixels).convert("RGBX").save(tmp_path / "padded.tif")
    assert np.array_equal(read_image(tmp_path / "padded.tif"), pixels)
