"""Pairing of images with mask files by stem."""

import re
from collections.abc import Iterable
from pathlib import Path

from weedbench import Dataset, Deferred, InvalidFileError, Problem, Sample, read_mask


def defer_missing_image(label_file: Path, image_name: str) -> Deferred:
    """Return an image source that raises when read. Labels without an image can still score predictions."""
    return Deferred(_raise_missing_image, label_file, image_name)


def _raise_missing_image(label_file: Path, image_name: str) -> None:
    raise InvalidFileError(label_file, f"orphan: there is no image for {image_name}")


def add_mask_samples(
    dataset: Dataset,
    images: Iterable[Path],
    masks: Iterable[Path],
    *,
    split: str | None = None,
    affix_pattern: str = "",
    allow_orphans: bool = False,
) -> list[Sample]:
    """Add one sample for each mask to `dataset`, and one problem for each image without a mask.

    Args:
        dataset: The dataset to extend. Its `label_values` map mask values to class indices.
        images: The image files.
        masks: The mask files.
        split: The split of the new samples.
        affix_pattern: A regular expression for the part in which the stems of an image and its mask differ.
        allow_orphans: Whether to skip unpaired files with a non-fatal problem, for releases known to contain them.

    Returns:
        The new samples.
    """
    unpaired_images = {re.sub(affix_pattern, "", image.stem): image for image in images}
    skip_orphan_masks = allow_orphans and bool(unpaired_images)
    samples = []
    for mask in masks:
        mask_source = Deferred(read_mask, mask, dataset.label_values)
        if image := unpaired_images.pop(re.sub(affix_pattern, "", mask.stem), None):
            samples.append(Sample(image.stem, image, mask=mask_source, split=split))
        elif skip_orphan_masks:
            dataset.problems.append(Problem(mask, "orphan: this mask has no image, and is skipped", fatal=False))
        else:
            samples.append(Sample(mask.stem, defer_missing_image(mask, mask.stem), mask=mask_source, split=split))
    for image in unpaired_images.values():
        dataset.problems.append(Problem(image, "orphan: this image has no mask", fatal=not allow_orphans))
    dataset.entries += samples
    return samples
