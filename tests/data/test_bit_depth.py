import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

from weedbench import Dataset, InvalidFileError, Sample, WeedbenchError, detect_bit_depth, read_image
from weedbench.data import bit_depth
from weedbench.data.bit_depth import apply_bit_depth

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
OPAQUE = np.full((6, 8), 65535, np.uint16)
WRITERS = {
    "png": lambda path, values: path.write_bytes(imagecodecs.png_encode(values)),
    "png alpha": lambda path, values: path.write_bytes(imagecodecs.png_encode(np.dstack([values, OPAQUE]))),
    "tiff": tifffile.imwrite,
    "tiff lzw": lambda path, values: tifffile.imwrite(path, values, compression="lzw", predictor=True),
    "tiff big-endian": lambda path, values: tifffile.imwrite(path, values, byteorder=">"),
    "tiff alpha": lambda path, values: tifffile.imwrite(path, np.dstack([values, OPAQUE])),
    "tiff premultiplied": lambda path, values: tifffile.imwrite(path, np.dstack([values, OPAQUE]), extrasamples=[1]),
    "tiff planar": lambda path, values: tifffile.imwrite(path, values.transpose(2, 0, 1), photometric="rgb"),
    "tiff rotated": lambda path, values: tifffile.imwrite(path, np.rot90(values), extratags=[(274, "H", 1, 6)]),
}


def scale_pixels(pixels, depth):
    return pixels.astype(np.uint16) << (depth - 8)


def write_constant_image(path, value, dtype=np.uint16):
    tifffile.imwrite(path, np.full((6, 8, 3), value, dtype))
    return path


def create_dataset(*paths, **options):
    return Dataset(["crop"], [Sample(path.stem, path) for path in paths], **options)


@pytest.mark.parametrize("depth", [8, 10, 12, 14, 16])
@pytest.mark.parametrize("writer", WRITERS)
def test_rgb_file_keeps_its_range(writer, depth, tmp_path):
    path = tmp_path / "image"
    WRITERS[writer](path, scale_pixels(PIXELS, depth))
    assert detect_bit_depth([path]) == depth
    assert_array_equal(read_image(path, depth), PIXELS)


@pytest.mark.parametrize("writer", ["png", "png alpha", "tiff", "tiff big-endian", "tiff rotated"])
def test_gray_file_keeps_its_range(writer, tmp_path):
    path = tmp_path / "image"
    WRITERS[writer](path, scale_pixels(PIXELS[..., 0], 12))
    assert_array_equal(read_image(path, detect_bit_depth([path])), PIXELS[..., [0, 0, 0]])


@pytest.mark.parametrize("options", [{}, {"extrasamples": [1]}], ids=["straight", "premultiplied"])
def test_full_range_file_matches_pillow(options, tmp_path):
    values = np.random.default_rng(0).integers(0, 65536, (6, 8, 4), np.uint16)
    values[:3, :, 3] = 65535
    tifffile.imwrite(tmp_path / "image.tif", values, **options)
    with Image.open(tmp_path / "image.tif") as image:
        assert_array_equal(read_image(tmp_path / "image.tif"), image.convert("RGB"))


@pytest.mark.parametrize("marker", ["alpha", "nodata"])
def test_fill_pixels_do_not_raise_depth(marker, tmp_path):
    path = tmp_path / "mosaic.tif"
    values = scale_pixels(PIXELS, 12)
    values[0] = 65535
    if marker == "alpha":
        tifffile.imwrite(path, np.dstack([values, OPAQUE * (values[..., 0] < 65535)]))
    else:
        tifffile.imwrite(path, values, extratags=[(42113, "s", 0, "65535")])
    assert detect_bit_depth([path]) == 12
    assert_array_equal(read_image(path, 12)[1:], PIXELS[1:])


@pytest.mark.parametrize(("maximum", "expected"), [(0, 8), (255, 8), (256, 10), (4095, 12), (4096, 14), (16384, 16)])
def test_detected_depth_is_smallest_that_holds_maximum(maximum, expected, tmp_path):
    assert detect_bit_depth([write_constant_image(tmp_path / "image.tif", maximum)]) == expected


def test_8_bit_files_have_no_depth_and_are_not_scaled(tmp_path):
    path = write_constant_image(tmp_path / "image.tif", 200, np.uint8)
    assert detect_bit_depth([path]) is None
    assert (read_image(path, 12) == 200).all()


def test_dataset_and_paired_images_share_one_scale(tmp_path):
    dataset = create_dataset(write_constant_image(tmp_path / "dark.tif", 160))
    (sample,) = dataset.entries
    sample.twin = Sample("dark", write_constant_image(tmp_path / "bright.tif", 4000))
    apply_bit_depth(dataset, None)
    assert (dataset.bit_depth, sample.image.max(), sample.twin.image.max()) == (12, 10, 250)


def test_declared_depth_overrides_detection(tmp_path):
    dataset = create_dataset(write_constant_image(tmp_path / "image.tif", 640), bit_depth=14)
    apply_bit_depth(dataset, None)
    assert dataset.entries[0].image.max() == 10


def test_value_above_declared_depth_is_problem(tmp_path):
    dataset = create_dataset(write_constant_image(tmp_path / "image.tif", 1024), bit_depth=10)
    apply_bit_depth(dataset, None)
    assert "image.tif: the value 1024 exceeds bit_depth=10" in str(dataset.get_all_problems()[0])


@pytest.mark.parametrize("depth", [7, 17, "12"])
def test_invalid_declared_depth_is_rejected(depth):
    with pytest.raises(WeedbenchError, match="from 8 to 16"):
        apply_bit_depth(create_dataset(bit_depth=depth), None)


@pytest.mark.parametrize("writer", ["png", "tiff"])
def test_unreadable_files_are_skipped_by_detection(writer, tmp_path):
    damaged = tmp_path / "damaged"
    WRITERS[writer](damaged, scale_pixels(PIXELS, 16))
    damaged.write_bytes(damaged.read_bytes()[:-100])
    assert detect_bit_depth([damaged, tmp_path / "missing", write_constant_image(tmp_path / "image.tif", 900)]) == 10
    with pytest.raises(InvalidFileError, match="damaged image"):
        read_image(damaged)


def test_only_changed_files_are_decoded_again(monkeypatch, tmp_path):
    paths = [write_constant_image(tmp_path / name, 900) for name in ("a.tif", "b.tif")]
    apply_bit_depth(create_dataset(*paths), tmp_path / "cache")
    tifffile.imwrite(paths[1], np.full((9, 9), 4000, np.uint16))
    decoded = []
    read_maximum = bit_depth.read_16_bit_maximum

    def record_read(path):
        decoded.append(path)
        return read_maximum(path)

    monkeypatch.setattr(bit_depth, "read_16_bit_maximum", record_read)
    dataset = create_dataset(*paths)
    apply_bit_depth(dataset, tmp_path / "cache")
    assert (dataset.bit_depth, decoded) == (12, paths[1:])


def test_16_bit_file_is_detected_by_content_despite_jpeg_suffix(tmp_path):
    path = write_constant_image(tmp_path / "image.tif", 900).rename(tmp_path / "image.jpg")
    assert detect_bit_depth([path]) == 10
