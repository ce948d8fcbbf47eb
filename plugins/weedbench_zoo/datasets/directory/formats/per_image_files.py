"""Shared code of the formats that have one label file for each image and identify classes by name."""

from collections.abc import Callable
from pathlib import Path

from weedbench import Dataset, InvalidFileError, extract_stem
from weedbench_zoo.datasets.directory.layout import Layout
from weedbench_zoo.datasets.directory.shape_dataset import build_shape_dataset
from weedbench_zoo.datasets.directory.shapes import PARSE_ERRORS, ImageAnnotation

FileParser = Callable[[Layout, ImageAnnotation], str]
"""Sets an annotation's size and shapes from its label file, and returns the image path that the file contains."""


def read_annotations(layout: Layout, label_files: list[Path], parse_file: FileParser) -> list[ImageAnnotation]:
    """Parse each file. Find its image by the file's stem, or else by the embedded path, which is often stale."""
    annotations = []
    for label_file in label_files:
        annotation = ImageAnnotation(label_file, label_file.stem, layout.find_image(label_file))
        try:
            embedded_path = parse_file(layout, annotation)
            if annotation.image is None:
                annotation.image = layout.find_image(label_file, extract_stem(embedded_path))
        except InvalidFileError as error:
            layout.problems.append(error.problem)
        except PARSE_ERRORS as error:
            layout.add_error(label_file, f"a field is missing or malformed: {error}")
        annotations.append(annotation)
    return annotations


def build_dataset(layout: Layout, annotations: list[ImageAnnotation]) -> Dataset:
    """Build a dataset whose classes are the names in `annotations`, in sorted order."""
    shape_names = {str(shape.class_key) for annotation in annotations for shape in annotation.shapes}
    names = sorted(shape_names or {name for annotation in annotations for name in annotation.image_labels})
    first_spellings: dict[str, str] = {}
    for name in names:
        first_spelling = first_spellings.setdefault(name.casefold(), name)
        if first_spelling != name and not layout.settings.classes.keys() & {name, first_spelling}:
            cause = f"{first_spelling!r} and {name!r} are read as two classes; [classes] can merge them"
            layout.add_warning(layout.root, cause)
    return build_shape_dataset(layout, annotations, {name: name for name in names})
