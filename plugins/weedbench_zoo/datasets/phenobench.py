"""PhenoBench's semantic segmentation masks."""

import re
from pathlib import Path

from weedbench import Dataset
from weedbench_zoo.datasets.discovery import find_dataset_root, list_images
from weedbench_zoo.datasets.pairing import add_mask_samples
from weedbench_zoo.datasets.palettes import CROP_WEED_CLASSES

LABEL_VALUES = {0: 0, 1: 1, 2: 2, 3: 1, 4: 2}  # 3 and 4 are partially visible crops and weeds


def build(root: Path) -> Dataset:
    """Read the dataset. The official test labels are not public, so `val` is the test split."""
    root = find_dataset_root(root, "val/semantics")
    dataset = Dataset(list(CROP_WEED_CLASSES), [], label_values=LABEL_VALUES)
    for split, directory in {"train": root / "train", "test": root / "val"}.items():
        add_mask_samples(dataset, list_images(directory / "images"), list_images(directory / "semantics"), split=split)
    for sample in dataset.entries:
        if match := re.fullmatch(r"(\d\d-\d\d)_\d+_(\w+)", sample.id):  # date, tile number, source image
            sample.group = f"{sample.split}/{match[1]}_{match[2]}"  # per split, so that the official splits stand
    return dataset
