"""The peak memory of checking and running datasets of 600 and 6,000 images. Linux only.

python benchmarks/memory.py
"""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import processes

IMAGE_COUNTS = (600, 6000)
IMAGE_SIZE = (256, 256)
RUN_ARGUMENTS = ("--seg", "unet:width=4,batch=32", "--scheme", "sharp-sharp", "--steps", 50)


def write_dataset(root: Path, image_count: int) -> Path:
    """Write images with masks, and return the path of their TOML file."""
    rng = np.random.default_rng(0)
    for name in ("images", "masks"):
        (root / name).mkdir(parents=True)
    for index in range(image_count):
        mask = rng.integers(3, size=(8, 8), dtype=np.uint8)
        pixels = 80 * mask[..., None] + rng.integers(60, size=(8, 8, 3), dtype=np.uint8)
        Image.fromarray(pixels).resize(IMAGE_SIZE).save(root / "images" / f"{index}.jpg")
        Image.fromarray(mask).resize(IMAGE_SIZE, Image.Resampling.NEAREST).save(root / "masks" / f"{index}.png")
    # A small test split keeps the run short; every image is still read, hashed and available to training.
    (root / "data.toml").write_text('classes = ["soil", "crop", "weed"]\nshares = [0.96, 0.02, 0.02]\n')
    return root / "data.toml"


def main() -> None:
    for image_count in IMAGE_COUNTS:
        with tempfile.TemporaryDirectory() as directory:
            data = write_dataset(Path(directory, "field"), image_count)
            run_command = ("run", "--data", data, *RUN_ARGUMENTS, "--out", Path(directory, "out"))
            commands = {"data check:": ("data", "check", data), "run:": run_command, "rerun:": run_command}
            for label, command in commands.items():
                seconds, peak_mib = processes.measure_command(*command, "--cache", Path(directory, "cache"))
                print(f"{image_count} images, {label:11} {peak_mib:6.0f} MiB {seconds:5.1f} s", flush=True)


if __name__ == "__main__":
    main()
