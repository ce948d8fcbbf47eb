import io

import numpy as np
import pytest
from PIL import Image

from weedbench import read_image
from weedbench.data.duplicates import encode_thumbnail
from weedbench.data.signatures import compute_signature, match_signatures


def compute_signatures(images):
    return [compute_signature(encode_thumbnail(image)) for image in images]


def reencode_at_half_size(image):
    Image.fromarray(image).reduce(2).save(stream := io.BytesIO(), "JPEG", quality=75)
    return np.asarray(Image.open(stream))


@pytest.fixture(scope="module", params=["plant_seedlings/**/*.*g", "cwfid/images/*.png"])
def images(request, shared):
    return [read_image(path) for path in sorted((shared / "data").glob(request.param))[:60]]


@pytest.mark.slow
def test_reencoded_images_match(images):
    matches = match_signatures(compute_signatures(map(reencode_at_half_size, images)), compute_signatures(images))
    assert np.mean(matches) > 0.8


@pytest.mark.slow
def test_other_images_do_not_match(images):
    signatures = compute_signatures(images)
    assert match_signatures(signatures[::2], signatures[1::2]) == [False] * 30
