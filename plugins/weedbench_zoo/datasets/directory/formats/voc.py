"""Pascal VOC: one XML file of boxes for each image."""

import math
from pathlib import Path

from weedbench import Dataset
from weedbench_zoo.datasets.decoding import XmlElement, read_first_xml_tags, read_xml
from weedbench_zoo.datasets.directory.formats.cvat import is_cvat_xml
from weedbench_zoo.datasets.directory.formats.per_image_files import build_dataset, read_annotations
from weedbench_zoo.datasets.directory.layout import Layout
from weedbench_zoo.datasets.directory.shapes import (
    PARSE_ERRORS,
    ImageAnnotation,
    Shape,
    create_box_shape,
    parse_flag,
    parse_size,
)

UNREAD_TAGS = ("polygon", "part", "keypoints")


def find_label_files(layout: Layout) -> list[Path]:
    xml_files = [path for path in layout.label_candidates if path.suffix.lower() == ".xml"]
    return [path for path in xml_files if _is_voc_xml(read_first_xml_tags(path))]


def read_dataset(layout: Layout, label_files: list[Path]) -> Dataset:
    unread_elements: dict[str, Path] = {}  # the first file with each of UNREAD_TAGS

    def parse_file(layout: Layout, annotation: ImageAnnotation) -> str:
        document = read_xml(annotation.label_file)
        annotation.size = parse_size(_get_text(document, "size/width"), _get_text(document, "size/height"))
        for number, element in enumerate(document.iter("object"), 1):
            try:
                annotation.shapes.append(_parse_object(element))
            except PARSE_ERRORS as error:
                layout.add_error(annotation.label_file, f"object {number}: {error}", element.sourceline)
        for element in document.iter(*UNREAD_TAGS):
            unread_elements.setdefault(element.tag, annotation.label_file)
        return _get_text(document, "filename")

    annotations = read_annotations(layout, label_files, parse_file)
    for tag, path in unread_elements.items():
        cause = f"<{tag}> elements are not read, in this or any other file, only each object's box"
        layout.add_warning(path, f"{cause}; for masks, export the dataset as COCO")
    return build_dataset(layout, annotations)


def _is_voc_xml(first_tags: list[str]) -> bool:
    return first_tags[:1] in (["annotation"], ["annotations"]) and not is_cvat_xml(first_tags)


def _parse_object(element: XmlElement) -> Shape:
    class_name = _get_text(element, "name")
    if not class_name:
        raise ValueError("<name> is missing or empty")
    if element.find("bndbox") is None and element.find("robndbox") is not None:  # as roLabelImg writes it
        x, y, width, height, radians = _parse_numbers(element, "robndbox", ("cx", "cy", "w", "h", "angle"))
        box = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
        degrees = math.degrees(radians)
    else:
        box = _parse_numbers(element, "bndbox", ("xmin", "ymin", "xmax", "ymax"))
        degrees = float(_get_text(element, "attributes/attribute[name='rotation']/value") or 0)  # as CVAT writes it
    shape = create_box_shape(class_name, box, degrees)
    shape.is_crowd = parse_flag("difficult", _get_text(element, "difficult"))
    shape.line_number = element.sourceline
    return shape


def _parse_numbers(element: XmlElement, parent_tag: str, tags: tuple[str, ...]) -> list[float]:
    texts = [_get_text(element, f"{parent_tag}/{tag}") for tag in tags]
    if not all(texts):
        raise ValueError(f"expected a <{parent_tag}> with {', '.join(tags)}")
    return list(map(float, texts))


def _get_text(element: XmlElement, path: str) -> str:
    return element.findtext(path, "").strip()
