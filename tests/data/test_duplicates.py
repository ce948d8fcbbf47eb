import io

import numpy as np
import pytest
from PIL import Image

from weedbench import Dataset, Sample


def encode_as_jpeg(image):
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=75)
    return Image.open(buffer)


def resize_to_half(image):
    return image.resize((image.width // 2, image.height // 2))


def find_duplicates(images):
    return Dataset([], [Sample(name, np.asarray(image)) for name, image in images.items()]).scan().duplicates


@pytest.mark.parametrize("transform", [encode_as_jpeg, resize_to_half])
@pytest.mark.parametrize("size", [48, 150, 600])
def test_duplicate_is_found_at_any_size(transform, size):
    texture = np.random.default_rng(0).integers(0, 256, (20, 20, 3), np.uint8)
    image = Image.fromarray(texture).resize((size, size))
    assert find_duplicates({"a": image, "b": transform(image)}) == [("a", "b")]


@pytest.mark.slow
@pytest.mark.parametrize("pattern", ["plant_seedlings/test/*/*", "soybean_segments/dataset/*/*"])
@pytest.mark.parametrize("transform", [encode_as_jpeg, resize_to_half])
def test_real_images_match_only_their_duplicates(shared, pattern, transform):
    paths = sorted((shared / "data").glob(pattern))
    originals = {str(path): Image.open(path).convert("RGB") for path in paths}
    duplicates = {f"{name} copy": transform(image) for name, image in originals.items()}
    assert len(paths) == 120
    assert find_duplicates(originals | duplicates) == list(zip(originals, duplicates, strict=True))


@pytest.mark.parametrize("method", list(Image.Transpose))
def test_flipped_or_rotated_duplicate_is_found_among_other_images(method):
    textures = np.random.default_rng(0).integers(0, 256, (40, 24, 24, 3), np.uint8)
    images = {str(index): Image.fromarray(texture) for index, texture in enumerate(textures)}
    assert find_duplicates(images | {"copy": images["7"].transpose(method)}) == [("7", "copy")]
