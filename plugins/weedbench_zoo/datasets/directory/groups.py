"""Groups of samples that must share a split."""

import re
from collections import defaultdict

from weedbench import Sample, parse_source_name
from weedbench_zoo.datasets.directory.layout import Layout

PARENT_DIRECTORY_PATTERN = r"^(.*)/"
MAX_AUGMENTATION_COUNT = 50  # more images than this share a generic name, not a source


def assign_groups(layout: Layout, samples: list[Sample]) -> None:
    """Apply the `group` setting: "folder", or a regular expression searched in the sample id, then in its stem."""
    setting = layout.settings.group
    if not setting:
        _group_augmentations(layout, samples)
        return
    pattern = PARENT_DIRECTORY_PATTERN if setting == "folder" else setting
    for sample in samples:
        stem = sample.id.rpartition("/")[2]
        if match := re.search(pattern, sample.id) or re.search(pattern, stem):
            sample.group = match[1] if match.groups() else match[0]
        else:
            layout.add_error(sample.id, f"group = {setting!r} does not match this path")


def _group_augmentations(layout: Layout, samples: list[Sample]) -> None:
    """Group the exported augmentations of each source image, separately in each predefined split.

    Different sources can share a name such as image_jpg or IMG_0001_jpg, so a name in two splits proves no leak. The
    scan reports one if the pixels match too.
    """
    variants_by_name: dict[str, dict[str | None, list[Sample]]] = defaultdict(lambda: defaultdict(list))
    for sample in samples:
        if name := parse_source_name(sample.id):
            variants_by_name[name][sample.split].append(sample)
    if len(variants_by_name) < 2:
        return
    for name, variants_by_split in variants_by_name.items():
        for split, variants in variants_by_split.items():
            if len(variants) <= MAX_AUGMENTATION_COUNT:
                for sample in variants:
                    sample.group = f"{split}/{name}" if len(variants_by_split) > 1 else name
        if len(variants_by_split) > 1 and re.search(r"\d", name):
            splits = " and ".join(map(str, variants_by_split))
            cause = f"files named {name}.rf.* are in {splits}; if they show one source image, move them into one split"
            layout.add_warning(layout.root, cause)
