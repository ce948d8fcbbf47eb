"""Annotation formats, and the selection of one for a dataset.

To add a format, write a module that implements `AnnotationFormat`, and add its name to `ANNOTATION_FORMATS` and to
`settings.ALLOWED_VALUES`. A box or polygon format only has to parse its files into `shapes.ImageAnnotation` objects
and pass them to `shape_dataset.build_shape_dataset`.
"""

from pathlib import Path
from typing import Protocol

from weedbench import Dataset, InvalidFileError, Sample
from weedbench_zoo.datasets.directory.content import detect_role
from weedbench_zoo.datasets.directory.formats import (
    class_directories,
    class_table,
    coco,
    cvat,
    labelme,
    masks,
    voc,
    yolo,
)
from weedbench_zoo.datasets.directory.layout import Layout
from weedbench_zoo.datasets.directory.naming import Role


class AnnotationFormat(Protocol):
    """The interface of a module that reads one kind of label file."""

    def find_label_files(self, layout: Layout) -> list[Path]:
        """Return the files in `layout` that are in this format."""

    def read_dataset(self, layout: Layout, label_files: list[Path]) -> Dataset:
        """Read `label_files`, and record the problems of individual files in `layout`."""


ANNOTATION_FORMATS: dict[str, AnnotationFormat] = {
    "masks": masks,
    "yolo": yolo,
    "coco": coco,
    "voc": voc,
    "labelme": labelme,
    "cvat": cvat,
    "csv": class_table,
}


def read_dataset(layout: Layout, source_path: Path) -> tuple[Dataset, str]:
    """Return the samples and their configured or detected format. `source_path` is the user's path, for messages."""
    files_by_format = _find_label_files(layout)
    format_name = layout.settings.format or _detect_format(layout, files_by_format, source_path)
    # These two formats have no label files.
    if format_name == "classes":
        return class_directories.read_dataset(layout), format_name
    if format_name == "photos":
        return _read_unlabeled_images(layout), format_name

    if format_name not in files_by_format:
        raise InvalidFileError(layout.root, f'contains no {format_name} labels; set their directory as labels = "..."')
    layout.read_files.update(files_by_format[format_name])
    dataset = ANNOTATION_FORMATS[format_name].read_dataset(layout, files_by_format[format_name])
    if dataset.entries or not layout.problems:  # otherwise one unreadable file would make every image an orphan
        _handle_orphans(layout, dataset)
    return dataset, format_name


def _find_label_files(layout: Layout) -> dict[str, list[Path]]:
    """Return the label files of each format that has any."""
    files_by_format = {}
    for name, annotation_format in ANNOTATION_FORMATS.items():
        if label_files := annotation_format.find_label_files(layout):
            files_by_format[name] = label_files
    for path in layout.label_candidates:
        if path.suffix.lower() in (".json", ".xml") and not path.read_bytes().strip():
            layout.read_files.add(path)
            layout.add_error(path, "the file is empty; its export may have failed")
    if not files_by_format and (unmarked_masks := masks.find_unmarked_masks(layout)):
        layout.reclassify_as_masks(unmarked_masks)
        files_by_format["masks"] = unmarked_masks
    return files_by_format


def _detect_format(layout: Layout, files_by_format: dict[str, list[Path]], source_path: Path) -> str:
    if "csv" in files_by_format:
        tables = files_by_format.pop("csv")  # beside masks or shapes, a table is metadata
        if not files_by_format:
            images_by_directory = class_directories.group_images_by_directory(layout)
            if len(images_by_directory) > 1 and class_table.is_redundant(layout, tables, images_by_directory):
                layout.read_files.update(tables)
                return "classes"
            files_by_format["csv"] = tables
    if len(files_by_format) > 1:
        examples = ", ".join(f"{name} ({files[0].name})" for name, files in files_by_format.items())
        raise InvalidFileError(
            layout.root, f"contains several label formats: {examples}. Select one with {source_path}:format=NAME"
        )
    if files_by_format:
        return next(iter(files_by_format))
    if class_directories.has_class_directories(layout):
        return "classes"
    if not (layout.blurred_images or layout.settings.images) and detect_role(layout.images) is Role.MASK:
        files_by_format["masks"] = layout.images
        layout.reclassify_as_masks(layout.images)
        return "masks"
    return "photos"


def _read_unlabeled_images(layout: Layout) -> Dataset:
    samples = [Sample(layout.get_sample_id(image), image, split=layout.get_split(image)) for image in layout.images]
    return Dataset([], samples)


def _handle_orphans(layout: Layout, dataset: Dataset) -> None:
    """Report images without labels. With `unlabelled = "skip"`, also remove labels without an image."""
    skip_orphans = layout.settings.unlabelled == "skip"
    labeled_ids = {sample.id for sample in dataset.entries}
    for image in layout.images:
        if layout.get_sample_id(image) in labeled_ids:
            continue
        if skip_orphans:
            layout.add_warning(image, "orphan: this image has no labels, and is skipped")
        else:
            layout.add_error(image, 'orphan: this image has no labels; set unlabelled = "skip" to skip such images')
    if skip_orphans and layout.images:
        image_ids = set(map(layout.get_sample_id, layout.images))
        for sample_id in sorted(labeled_ids - image_ids):
            layout.add_warning(sample_id, "orphan: these labels have no image, and are skipped")
        dataset.entries = [sample for sample in dataset.entries if sample.id in image_ids]
