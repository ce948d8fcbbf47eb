"""The rice seedling dataset of Ma et al.: image tiles with index masks."""

import re
from pathlib import Path
from typing import Literal

from weedbench import IGNORE, Dataset, InvalidFileError
from weedbench_zoo.datasets.discovery import find_dataset_root, list_images
from weedbench_zoo.datasets.pairing import add_mask_samples

CLASSES = ["background", "rice", "weed"]
TILES_PER_SOURCE_IMAGE = 8


def build(root: Path, unlabelled: Literal["ignore", "background", "rice"] = "ignore") -> Dataset:
    """Read the dataset. `unlabelled` is the class of mask value 0, which occurs along plant boundaries."""
    root = find_dataset_root(root, "PixelLabelData")
    unlabeled_index = IGNORE if unlabelled == "ignore" else CLASSES.index(unlabelled)
    dataset = Dataset(
        list(CLASSES), [], label_values={0: unlabeled_index, 1: 1, 2: 0, 3: 2}, class_roles={"rice": "crop"}
    )
    images = list_images(root / "image")
    masks = list_images(root / "PixelLabelData")
    for sample in add_mask_samples(dataset, images, masks, affix_pattern=r"^\D+_"):
        match = re.fullmatch(r"(?:image|Label)_(\d+)", sample.id)
        if not match:
            raise InvalidFileError(root / "image", f"expected names such as image_1 and Label_1, not {sample.id}")
        source_number = (int(match[1]) - 1) // TILES_PER_SOURCE_IMAGE + 1
        sample.group = f"photo {source_number}"
    return dataset
