"""The WRA-Net authors' preprocessed versions of CWFID, BoniRob and rice."""

import re
from pathlib import Path

from weedbench import Dataset, Sample
from weedbench_zoo.datasets.discovery import find_dataset_root, list_images
from weedbench_zoo.datasets.pairing import add_mask_samples

CLASSES = ["background", "weed", "crop"]  # the class order of the authors' checkpoints
LABEL_VALUES = {0: 0, 128: 1, 255: 2}


def build(root: Path) -> Dataset:
    """Read either of the authors' layouts.

    If `label/` exists, it holds the masks, `target/` the sharp images and `input/` the blurred images. Otherwise
    `input/` holds the images and `target/` the masks.
    """
    root = find_dataset_root(root, "test/target")
    has_pairs = (root / "test" / "label").is_dir()
    dataset = Dataset(CLASSES, [], name=f"wranet-prepared-{root.name}", label_values=LABEL_VALUES)
    for split in ("train", "val", "test"):
        directory = root / split
        images = list_images(directory / ("target" if has_pairs else "input"))
        masks = list_images(directory / ("label" if has_pairs else "target"))
        samples = add_mask_samples(dataset, images, masks, split=split)
        if has_pairs:
            _attach_blurred_images(samples, images, directory / "input")
    _group_augmentations(dataset.entries)
    return dataset


def _attach_blurred_images(samples: list[Sample], sharp_images: list[Path], blurred_directory: Path) -> None:
    file_names = {image.stem: image.name for image in sharp_images}
    for sample in samples:
        if sample.id in file_names:
            sample.twin = Sample(sample.id, blurred_directory / file_names[sample.id])


def _group_augmentations(samples: list[Sample]) -> None:
    """Assign the sample "x_2" to the group of "x", if a sample "x" exists."""
    sample_ids = {sample.id for sample in samples}
    for sample in samples:
        source_id = re.sub(r"_\d$", "", sample.id)
        if source_id in sample_ids:
            sample.group = source_id
