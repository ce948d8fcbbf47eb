"""Classification datasets with one directory for each class."""

import re
from collections import defaultdict
from pathlib import Path

from weedbench import Dataset, Sample, normalize_name
from weedbench_zoo.datasets.directory.class_mapping import IGNORE_CLASS_NAME, index_classes
from weedbench_zoo.datasets.directory.content import MAX_INSPECTED_FILES, show_same_scene
from weedbench_zoo.datasets.directory.file_roles import count_common_directories
from weedbench_zoo.datasets.directory.layout import Layout
from weedbench_zoo.datasets.directory.naming import (
    SCENE_PATTERN,
    Role,
    parse_compound_split_name,
    parse_directory_role,
)

NO_CLASS_DIRECTORY = ""


def group_images_by_directory(layout: Layout, *, include_scenes: bool = False) -> dict[str, list[Path]]:
    """Group the images by their innermost directory that indicates no split, role or scene, sorted by name."""
    directories = {image: layout.get_directories(image) for image in layout.images}
    common_count = 0 if include_scenes else count_common_directories(directories.values())
    declared_names = set(map(str, layout.settings.classes))
    class_directories = {}
    for names, image in {names: image for image, names in directories.items()}.items():  # one image per directory
        eligible_names = layout.list_distinguishing_directories(image)
        class_names = [
            name
            for name in names[common_count:]
            if name in declared_names or _is_class_name(layout, normalize_name(name), eligible_names, include_scenes)
        ]
        class_directories[names] = class_names[-1] if class_names else NO_CLASS_DIRECTORY
    images_by_directory = defaultdict(list)
    for image, names in directories.items():
        images_by_directory[class_directories[names]].append(image)
    return dict(sorted(images_by_directory.items()))


def has_class_directories(layout: Layout) -> bool:
    """Check whether the directories are classes. Report those that may be either classes or scenes."""
    images_by_directory = group_images_by_directory(layout)
    if len(images_by_directory) < 2:
        names = list(filter(None, group_images_by_directory(layout, include_scenes=True)))
        if len(names) > 1 and not layout.blurred_images:
            cause = f"directories such as {names[0]!r} are read as scenes without labels"
            hint = 'set group = "folder" to keep each in one split, or format = "classes" if they are classes'
            layout.add_warning(layout.root, f"{cause}; {hint}")
        return False
    images_by_directory.pop(NO_CLASS_DIRECTORY, None)
    if paired_images := _find_paired_images(images_by_directory):
        hint = 'select their directories with the settings images and blurred, or set format = "classes"'
        layout.add_error(paired_images[0], f"shows the same scene as {paired_images[1]}; {hint}")
        return False
    splits = [set(map(layout.get_split, images)) - {None} for images in images_by_directory.values()]
    if len(set().union(*splits)) > 1 and all(len(directory_splits) == 1 for directory_splits in splits):
        if not layout.blurred_images:
            cause = f"no directory, such as {max(images_by_directory)!r}, occurs in more than one split"
            layout.add_error(layout.root, f'{cause}; set format = "photos" if they are scenes, or format = "classes"')
        return False
    return True


def read_dataset(layout: Layout) -> Dataset:
    images_by_directory = group_images_by_directory(layout)
    if layout.settings.format and (NO_CLASS_DIRECTORY in images_by_directory or len(images_by_directory) < 2):
        images_by_directory = group_images_by_directory(layout, include_scenes=True)
    for image in images_by_directory.pop(NO_CLASS_DIRECTORY, []):
        if layout.settings.unlabelled == "skip":
            layout.add_warning(image, "orphan: not in a class directory, and is skipped")
        else:
            hint = 'set unlabelled = "skip" to skip it, or format = "photos" if the directories are not classes'
            layout.add_error(image, f"orphan: not in a class directory; {hint}")
    class_names = {str(key): name for key, name in layout.settings.classes.items()}
    for directory_name in class_names:
        if directory_name not in images_by_directory:
            layout.add_error(layout.root, f"classes lists the directory {directory_name!r}, which contains no images")
    for directory_name in images_by_directory:
        class_names.setdefault(directory_name, directory_name)
    classes, class_indices = index_classes(class_names)
    samples = [
        Sample(layout.get_sample_id(image), image, label=class_indices[directory_name], split=layout.get_split(image))
        for directory_name, images in images_by_directory.items()
        if class_names[directory_name] != IGNORE_CLASS_NAME
        for image in images
    ]
    return Dataset(classes, samples)


def _find_paired_images(images_by_directory: dict[str, list[Path]]) -> tuple[Path, Path] | None:
    """Return an example, if two directories hold versions of the same images under the same stems."""
    images_by_stems: dict[tuple[str, ...], list[Path]] = {}
    for images in images_by_directory.values():
        other_images = images_by_stems.setdefault(tuple(image.stem for image in images), images)
        pairs = list(zip(other_images, images, strict=True))[:MAX_INSPECTED_FILES]
        if other_images is not images and all(show_same_scene(*pair) for pair in pairs):
            return pairs[0]
    return None


def _is_class_name(layout: Layout, name: str, eligible_names: list[str], include_scenes: bool) -> bool:
    if parse_directory_role(name) is Role.TARGET:
        return not (layout.blurred_images or layout.masks)
    if name not in eligible_names or parse_compound_split_name(name):
        return False
    is_numbered_sequence = bool(layout.blurred_images and re.search(r"\d{3}", name))  # as in REDS
    return include_scenes or not (is_numbered_sequence or SCENE_PATTERN.fullmatch(name))
