"""Writers of small dataset files."""

import json
import os
from collections import Counter

import numpy as np
from PIL import Image

_call_counts = Counter()  # by test


def write_image(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    image.save(path, **options)
    return path


def write_random_image(path, width=40, height=30, **options):
    """Write noise that differs at every call, and does not depend on which tests ran before."""
    test_name = os.environ.get("PYTEST_CURRENT_TEST", "")
    _call_counts[test_name] += 1
    pixels = np.random.default_rng([*test_name.encode(), _call_counts[test_name]]).integers(
        0, 256, (height, width, 3), np.uint8
    )
    return write_image(path, pixels, **options)


def create_class_mask(width=40, height=30):
    """Return a background with a 10x5 block of class 1 and a 4x4 block of class 2."""
    mask = np.zeros((height, width), np.uint8)
    mask[2:7, 3:13] = 1
    mask[20:24, 30:34] = 2
    return mask


def write_mask(path, values, width=40, height=30, dtype=np.uint8):
    """Write `create_class_mask`, with `values[index]` for each class index."""
    return write_image(path, np.array(values, dtype)[create_class_mask(width, height)])


def write_text(path, content, encoding="utf-8"):
    """Write a string as it is, and any other value as JSON."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode(encoding))
    return path


def write_mask_dataset(root, count=8):
    """Write images with masks, and return the path of their TOML file."""
    for index in range(count):
        write_random_image(root / "images" / f"p{index}.png")
        write_mask(root / "masks" / f"p{index}.png", [0, 1, 2])
    settings = f'root = "{root.name}"\n[classes]\n0 = "soil"\n1 = "crop"\n2 = "weed"\n'
    return write_text(root.with_suffix(".toml"), settings)


def snapshot_directory(directory):
    """Return the modification time and content of every path below `directory`."""
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in directory.rglob("*")}
