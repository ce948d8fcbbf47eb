"""Writers of datasets with one 40x30 image, named a.png."""

import base64
import io

import numpy as np
from PIL import Image

from tests.support.files import write_random_image, write_text
from tests.zoo.datasets.loading import load_directory


def create_labeled_dataset(root, file_name, content, encoding="utf-8", **options):
    write_random_image(root / "a.png")
    write_text(root / file_name, content, encoding)
    return load_directory(root, **options)


def create_coco_content(annotations):
    return {
        "images": [{"id": 1, "file_name": "a.png", "width": 40, "height": 30}],
        "categories": [{"id": 1, "name": "crop"}, {"id": 2, "name": "weed"}],
        "annotations": [
            {"id": number, "image_id": 1, "category_id": 1, **entry} for number, entry in enumerate(annotations, 1)
        ],
    }


def create_coco_dataset(root, annotations, **options):
    return create_labeled_dataset(root, "all.json", create_coco_content(annotations), **options)


def create_labelme_dataset(root, shapes, **options):
    return create_labeled_dataset(root, "a.json", {"shapes": shapes}, **options)


def encode_png(pixels):
    buffer = io.BytesIO()
    Image.fromarray(np.array(pixels, np.uint8)).save(buffer, "PNG")
    return base64.b64encode(buffer.getvalue()).decode()


def create_mask(*regions):
    """Paint (value, box) pairs on a background."""
    mask = np.zeros((30, 40), np.uint8)
    for value, (left, top, right, bottom) in regions:
        mask[top:bottom, left:right] = value
    return mask
