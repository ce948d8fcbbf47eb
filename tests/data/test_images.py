import struct
import subprocess
import sys
import warnings
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps, PngImagePlugin

import weedbench
from tests.support import files
from weedbench import InvalidFileError, read_header, read_image, read_mask

GRADIENT = np.dstack([*np.meshgrid(np.arange(40) * 6, np.arange(30) * 8), np.full((30, 40), 90)]).astype(np.uint8)
INVERSE_ORIENTATIONS = {6: 8, 8: 6}
COLORS = [(0, 0, 0), (0, 255, 0), (255, 0, 0)]


def create_exif(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif


def undo_orientation(pixels, orientation):
    """Return the pixels that a camera would store, using Pillow's interpretation of the tag."""
    image = Image.fromarray(pixels)
    image.getexif()[ExifTags.Base.Orientation] = INVERSE_ORIENTATIONS.get(orientation, orientation)
    return np.array(ImageOps.exif_transpose(image))


def write_png_header(path, width, height, bit_depth=8):
    def encode_chunk(chunk_type, data):
        return struct.pack(">I", len(data)) + chunk_type + data + struct.pack(">I", zlib.crc32(chunk_type + data))

    header = encode_chunk(b"IHDR", struct.pack(">2I5B", width, height, bit_depth, 2, 0, 0, 0))
    body = encode_chunk(b"IDAT", zlib.compress(bytes(7))) + encode_chunk(b"IEND", b"")
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + body)
    return path


def read_three_classes(path, values):
    return read_mask(path, {value: index for index, value in enumerate(values)})


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.JPG", "RGB", {"quality": 98, "subsampling": 0}),
        (
            "dji.JPG",
            "RGB",
            {"format": "MPO", "save_all": True, "append_images": [Image.new("RGB", (8, 8))], "quality": 98},
        ),
        ("cmyk.jpeg", "CMYK", {"quality": 98}),
        ("alpha.png", "RGBA", {}),
        ("sömé name.tif", "RGB", {"compression": "tiff_lzw"}),
        ("a.webp", "RGB", {"lossless": True}),
    ],
)
def test_read_image_converts_format_to_rgb(name, mode, options, tmp_path):
    actual = read_image(files.write_image(tmp_path / name, Image.fromarray(GRADIENT).convert(mode), **options))
    assert np.abs(actual.astype(int) - GRADIENT).mean() < 2


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("pixels", [GRADIENT[..., 0], GRADIENT[..., 0].astype(np.uint16) * 257], ids=["8", "16"])
def test_read_image_converts_grayscale(pixels, suffix, tmp_path):
    assert (read_image(files.write_image(tmp_path / f"gray.{suffix}", pixels)) == GRADIENT[..., :1]).all()


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied(orientation, suffix, tmp_path):
    pixels = undo_orientation(GRADIENT, orientation)
    path = files.write_image(tmp_path / f"a.{suffix}", pixels, exif=create_exif(orientation))
    assert np.abs(read_image(path).astype(int) - GRADIENT).mean() < 4
    assert read_header(path) == ((40, 30), orientation)


@pytest.mark.parametrize("label_layout", ["oriented", "stored"])
@pytest.mark.parametrize("label_format", ["masks", "labelme"])
def test_labels_align_with_image_in_every_orientation(label_layout, label_format, tmp_path):
    expected = (files.create_class_mask() == 1).astype(np.uint8)
    for orientation in range(1, 9):
        pixels = undo_orientation(np.dstack([255 * expected] * 3), orientation)
        files.write_image(tmp_path / f"{orientation}.jpg", pixels, exif=create_exif(orientation))
        mask = undo_orientation(expected, orientation) if label_layout == "stored" else expected
        if label_format == "masks":
            files.write_image(tmp_path / f"{orientation}_mask.png", mask)
        else:
            (top, left), (bottom, right) = np.argwhere(mask)[[0, -1]].tolist()
            points = [[left, top], [right + 1, top], [right + 1, bottom + 1], [left, bottom + 1]]
            size = {"imageHeight": mask.shape[0], "imageWidth": mask.shape[1]}
            annotation = {"shapes": [{"label": "crop", "points": points}], **size}
            files.write_text(tmp_path / f"{orientation}.json", annotation)
    samples = weedbench.create("dataset", "folder", root=tmp_path, classes={0: "soil", 1: "crop"}).samples()
    assert len(samples) == 8
    for sample in samples:
        assert (sample.mask == expected).all()
        assert ((sample.image[..., 0] > 128) == expected).all()
        if label_format == "labelme":
            assert sample.boxes.tolist() == [[3, 2, 13, 7]]


@pytest.mark.parametrize(
    ("stored_values", "dtype", "declared_values"),
    [
        ([0, 255, 128], np.uint8, [0, 255, 128]),
        ([[0] * 3, [255] * 3, [128] * 3], np.uint8, [0, 255, 128]),
        ([0, 10000, 2], np.uint16, [0, 10000, 2]),
        (COLORS, np.uint8, COLORS),
        ([(*color, 255) for color in COLORS], np.uint8, [0, *COLORS[1:]]),
    ],
    ids=["gray", "gray as RGB", "16-bit", "RGB", "RGBA"],
)
def test_read_mask_maps_values_to_class_indices(stored_values, dtype, declared_values, tmp_path):
    path = files.write_mask(tmp_path / "mask.png", stored_values, dtype=dtype)
    assert (read_three_classes(path, declared_values) == files.create_class_mask()).all()


@pytest.mark.parametrize("declared_values", [[0, 1, 2], COLORS], ids=["indices", "colors"])
def test_read_mask_reads_palette_file(declared_values, tmp_path):
    image = Image.fromarray(files.create_class_mask()).convert("P")
    image.putpalette(np.ravel(COLORS).tolist())
    path = files.write_image(tmp_path / "mask.png", image, bits=2)
    assert (read_three_classes(path, declared_values) == files.create_class_mask()).all()


def test_read_mask_rejects_undeclared_value(tmp_path):
    with pytest.raises(InvalidFileError, match=r"mask\.png: unknown mask value #ff0000"):
        read_mask(files.write_mask(tmp_path / "mask.png", COLORS), {COLORS[0]: 0, COLORS[1]: 1})


def test_read_mask_rejects_16_bit_rgb(tmp_path):
    with pytest.raises(InvalidFileError, match="16 bits in each"):
        read_mask(write_png_header(tmp_path / "mask.png", 1, 1, 16), {0: 0})


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [13300, 90000])
def test_read_image_rejects_oversized_image(size, tmp_path):
    with pytest.raises(InvalidFileError, match="limit of 175 megapixels"):
        read_image(write_png_header(tmp_path / "mosaic.png", size, size))


@pytest.mark.filterwarnings("error")
def test_large_image_opens_concurrently_without_warning_or_lasting_filter(tmp_path):
    path = write_png_header(tmp_path / "camera.png", 14204, 10652)
    original_filters = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(read_header, [path] * 200)) == {((14204, 10652), 1)}
    assert warnings.filters == original_filters
    with pytest.raises(Image.DecompressionBombWarning), path.open("rb") as file:
        Image.open(file)


@pytest.mark.slow
def test_import_adds_no_warning_filter():
    script = "import warnings, weedbench.data.images; print(warnings.filters)"
    assert "DecompressionBomb" not in subprocess.check_output([sys.executable, "-c", script], text=True)


@pytest.mark.parametrize(
    "chunk",
    [None, (b"gAMA", b"\0\0\x27\x10"), (b"sBIT", b"\5\6\5"), (b"tRNS", bytes(6))],
    ids=["plain", "gamma", "significant bits", "transparency"],
)
def test_png_metadata_changes_no_pixel_and_logs_nothing(chunk, tmp_path, caplog, capfd):
    expected = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
    metadata = PngImagePlugin.PngInfo()
    options = {"transparency": (0, 0, 0)} if chunk and chunk[0] == b"tRNS" else {}
    if chunk:
        metadata.add(*chunk)
    Image.fromarray(expected).save(tmp_path / "image.png", pnginfo=metadata, **options)
    np.testing.assert_array_equal(read_image(tmp_path / "image.png"), expected)
    assert (caplog.text, capfd.readouterr().err) == ("", "")
