"""CVAT for images 1.1: one XML file with the boxes, polygons, ellipses, masks and tags of many images."""

import re
from collections import Counter
from pathlib import Path, PureWindowsPath

import numpy as np

from weedbench import Dataset, InvalidFileError, extract_stem
from weedbench_zoo.datasets.decoding import XmlElement, read_first_xml_tags, read_xml
from weedbench_zoo.datasets.directory.layout import Layout
from weedbench_zoo.datasets.directory.naming import find_split
from weedbench_zoo.datasets.directory.rasterization import Bitmap
from weedbench_zoo.datasets.directory.shape_classes import BACKGROUND_CLASS_NAME
from weedbench_zoo.datasets.directory.shape_dataset import build_shape_dataset
from weedbench_zoo.datasets.directory.shapes import (
    PARSE_ERRORS,
    ImageAnnotation,
    Shape,
    create_bitmap_shape,
    create_box_shape,
    create_ellipse_shape,
    create_polygon_shape,
    merge_groups,
    parse_coordinates,
    parse_size,
)

SHAPE_TAGS = ("box", "polygon", "ellipse", "mask")
SHAPE_LABEL_TYPES = ("any", "rectangle", "bbox", "polygon", "ellipse", "mask")
TAG_LABEL_TYPES = ("any", "tag")


def is_cvat_xml(first_tags: list[str]) -> bool:
    return any(first_tags == ["annotations", tag] for tag in ("version", "meta", "image", "track"))


def find_label_files(layout: Layout) -> list[Path]:
    xml_files = [path for path in layout.label_candidates if path.suffix.lower() == ".xml"]
    return [path for path in xml_files if is_cvat_xml(read_first_xml_tags(path))]


def read_dataset(layout: Layout, label_files: list[Path]) -> Dataset:
    """Read the files. The classes are the labels that they declare, in that order, and then any others."""
    annotations = []
    label_types = {}
    for label_file in label_files:
        try:
            document = read_xml(label_file)
        except InvalidFileError as error:
            layout.problems.append(error.problem)
            continue
        for label in document.iterfind("meta//labels/label"):
            label_types[label.findtext("name", "").strip()] = label.findtext("type", "any")
        _report_unread_elements(layout, label_file, document)
        task_subset = document.findtext("meta/task/subset") or document.findtext("meta/job/subset") or ""
        for element in document.iterfind("image"):
            annotations.append(_parse_image(layout, label_file, element, element.get("subset", task_subset)))

    shape_names = {str(shape.class_key) for annotation in annotations for shape in annotation.shapes}
    tag_names = {name for annotation in annotations for name in annotation.image_labels}
    used_names = shape_names or tag_names
    class_types = SHAPE_LABEL_TYPES if shape_names else TAG_LABEL_TYPES
    declared_names = [
        name
        for name, label_type in label_types.items()
        if name in used_names or (label_type in class_types and name not in tag_names)
    ]
    return build_shape_dataset(layout, annotations, {name: name for name in [*declared_names, *sorted(used_names)]})


def _report_unread_elements(layout: Layout, label_file: Path, document: XmlElement) -> None:
    if tracks := document.findall("track"):
        cause = f'{len(tracks)} tracks are not read; export the task as "CVAT for images 1.1", with its images'
        layout.add_error(label_file, cause, tracks[0].sourceline)
    elements = [element for element in document.iterfind("image/*") if element.tag not in (*SHAPE_TAGS, "tag")]
    for tag, count in Counter(element.tag for element in elements).items():
        cause = f"{count} <{tag}> annotations are not read; to use them, draw them as boxes, polygons or masks"
        layout.add_warning(label_file, cause, next(element.sourceline for element in elements if element.tag == tag))


def _parse_image(layout: Layout, label_file: Path, element: XmlElement, subset: str) -> ImageAnnotation:
    name = element.get("name", "")
    stem = extract_stem(name)
    directory_hints = [*PureWindowsPath(name).parent.parts, *filter(None, [subset])]
    image = layout.find_image(label_file, stem, directory_hints)
    annotation = ImageAnnotation(label_file, stem, image, split=find_split([subset]))
    try:
        annotation.size = parse_size(element.get("width"), element.get("height"))
    except PARSE_ERRORS as error:
        layout.add_error(label_file, f"{name}: {error}", element.sourceline)
    layers = []
    for child in element.iterchildren("tag", *SHAPE_TAGS):
        try:
            class_name = _get_attribute(child, "label")
            if child.tag == "tag":
                annotation.image_labels.append(class_name)
                continue
            shape = _parse_shape(child, class_name)
            shape.line_number = child.sourceline
            shape.group_id = int(child.get("group_id") or 0) or None
            shape.is_mask_only = class_name == BACKGROUND_CLASS_NAME and shape.segmentation is not None
            layers.append((int(child.get("z_order") or 0), shape))
        except PARSE_ERRORS as error:
            layout.add_error(label_file, f"a <{child.tag}> of {name}: {error}", child.sourceline)
    annotation.shapes = merge_groups([shape for _, shape in sorted(layers, key=lambda layer: layer[0])])
    return annotation


def _parse_shape(element: XmlElement, class_name: str) -> Shape:
    def parse_numbers(*names: str) -> list[float]:
        return parse_coordinates([_get_attribute(element, name) for name in names]).tolist()

    degrees = float(element.get("rotation") or 0)
    if element.tag == "box":
        return create_box_shape(class_name, parse_numbers("xtl", "ytl", "xbr", "ybr"), degrees)
    if element.tag == "ellipse":
        return create_ellipse_shape(class_name, parse_numbers("cx", "cy"), parse_numbers("rx", "ry"), degrees)
    if element.tag == "polygon":
        return create_polygon_shape(class_name, re.split("[,;]", _get_attribute(element, "points").rstrip(";")))
    left, top, width, height = map(int, parse_numbers("left", "top", "width", "height"))
    counts = np.array(_get_attribute(element, "rle").split(","), np.int64)
    return create_bitmap_shape(class_name, Bitmap(left, top, (width, height), counts))


def _get_attribute(element: XmlElement, name: str) -> str:
    if value := element.get(name, "").strip():
        return value
    raise ValueError(f"the attribute {name} is missing or empty")
