"""Compare the CPU time of `read_image` on PNG files with that of libpng and of Pillow, and check that the pixels agree.

python benchmarks/decoding.py CWFID/images
"""

import sys
import time
from collections import Counter
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import Image

from weedbench import read_image

DECODERS = {
    "read_image": read_image,
    "imagecodecs.png_decode": lambda path: imagecodecs.png_decode(path.read_bytes()),
    "Pillow": lambda path: np.array(Image.open(path).convert("RGB")),
}


def main() -> None:
    paths = sorted(Path(sys.argv[1]).glob("*.png"))
    seconds: Counter[str] = Counter()
    for path in paths:
        images = []
        for name, decode in DECODERS.items():
            start = time.process_time()
            images.append(decode(path))
            seconds[name] += time.process_time() - start
        if not all(np.array_equal(image, images[0]) for image in images):
            raise SystemExit(f"{path}: the decoders return different pixels")
    for name in DECODERS:
        print(f"| {name} | {1000 * seconds[name] / len(paths):.1f} ms |")


if __name__ == "__main__":
    main()
