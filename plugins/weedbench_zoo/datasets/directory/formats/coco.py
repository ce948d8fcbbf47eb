"""COCO JSON: boxes, polygons, run-length encoded masks and image-level labels."""

import re
from pathlib import Path, PureWindowsPath
from typing import Any

import msgspec
import numpy as np

from weedbench import Dataset, InvalidFileError, extract_stem
from weedbench_zoo.datasets.decoding import read_json
from weedbench_zoo.datasets.directory.formats.labelme import is_labelme_json
from weedbench_zoo.datasets.directory.layout import Layout
from weedbench_zoo.datasets.directory.naming import find_split
from weedbench_zoo.datasets.directory.rasterization import check_run_lengths, check_size, compute_encoded_box
from weedbench_zoo.datasets.directory.shape_dataset import build_shape_dataset
from weedbench_zoo.datasets.directory.shapes import (
    MIN_POLYGON_VERTEX_COUNT,
    PARSE_ERRORS,
    ImageAnnotation,
    Shape,
    compute_bounding_box,
    create_box_shape,
    parse_coordinates,
    parse_flag,
    parse_size,
    parse_vertices,
)

Id = int | str
Categories = dict[Id, str]  # from category id to name


class CocoCategory(msgspec.Struct):
    id: Id
    name: str
    supercategory: Any = None


class CocoImage(msgspec.Struct):
    id: Any
    file_name: str
    width: float | str | None = None
    height: float | str | None = None


class CocoFile(msgspec.Struct):
    images: list[CocoImage]
    categories: list[CocoCategory]
    annotations: list[dict[str, Any]] = []  # converted one by one, so that each invalid annotation is reported


class CocoAnnotation(msgspec.Struct):
    image_id: Id
    category_id: Id
    bbox: list[Any] | None = None
    segmentation: Any = None
    iscrowd: Any = None
    keypoints: Any = None
    attributes: Any = None  # CVAT stores a box's rotation here


class RunLengthMask(msgspec.Struct):
    size: tuple[int, int]  # height, then width
    counts: list[int] | str


def find_label_files(layout: Layout) -> list[Path]:
    json_files = [path for path in layout.label_candidates if path.suffix.lower() == ".json"]
    return [path for path in json_files if _is_coco_json(path.read_bytes())]


def read_dataset(layout: Layout, label_files: list[Path]) -> Dataset:
    """Read the files, and match their categories by name, since each file may assign its own category ids."""
    annotations: list[ImageAnnotation] = []
    all_categories: list[tuple[Id, str]] = []
    supercategories = []
    for label_file in label_files:
        try:
            content = msgspec.convert(read_json(label_file), CocoFile, strict=False)
            categories = _parse_categories(content.categories)
            annotations += _parse_annotations(layout, label_file, content, categories)
            supercategories += [category.supercategory for category in content.categories]
            all_categories += categories.items()
        except InvalidFileError as error:
            layout.problems.append(error.problem)
        except PARSE_ERRORS as error:
            layout.add_error(label_file, f"expected COCO images, annotations and categories: {error}")

    used_names = {shape.class_key for annotation in annotations for shape in annotation.shapes}
    for annotation in annotations:
        if used_names and annotation.image_labels:
            cause = f"an annotation of {annotation.stem} has no bbox or segmentation, although others have one"
            layout.add_error(annotation.label_file, f"{cause}; add its box, or delete it if it is an image-level label")
            annotation.image_labels = []
    used_names.update(name for annotation in annotations for name in annotation.image_labels)
    # Drop an unused category if it has id 0 or is a supercategory: Roboflow exports the parent category that way.
    retained_categories = {
        category_id: name
        for category_id, name in all_categories
        if name in used_names or (category_id and name not in supercategories)
    }
    class_names = {
        name: name for _, name in all_categories if name in used_names or name in retained_categories.values()
    }
    # Settings and predictions can refer to classes by category id only if all files agree on the ids.
    if any(retained_categories.get(category_id, name) != name for category_id, name in all_categories):
        if any(isinstance(key, int) and key in retained_categories for key in layout.settings.classes):
            layout.add_error(layout.root, "the COCO files disagree on the category ids; use names as keys in [classes]")
        return build_shape_dataset(layout, annotations, class_names)
    dataset = build_shape_dataset(layout, annotations, class_names, retained_categories)
    class_indices = dataset.label_values
    dataset.label_values = {category_id: class_indices[name] for category_id, name in retained_categories.items()}
    return dataset


def _is_coco_json(content: bytes) -> bool:
    has_coco_keys = b'"images"' in content and (b'"file_name"' in content or b'"categories"' in content)
    return has_coco_keys and (b'"category_id"' in content or not is_labelme_json(content))


def _normalize_id(value: Any) -> Id:
    """Convert an id such as "7" or 7.0 to the integer."""
    try:
        return msgspec.convert(value, int, strict=False)
    except msgspec.ValidationError:
        return msgspec.convert(value, str)


def _parse_categories(entries: list[CocoCategory]) -> Categories:
    """Return the categories in the order of their ids."""
    categories: Categories = {}
    for entry in sorted(entries, key=lambda entry: (isinstance(entry.id, str), entry.id)):
        name = entry.name.strip()
        if (previous_name := categories.setdefault(_normalize_id(entry.id), name)) != name:
            raise ValueError(f"the categories {previous_name!r} and {name!r} both have the id {entry.id}")
    return categories


def _parse_annotations(
    layout: Layout, label_file: Path, content: CocoFile, categories: Categories
) -> list[ImageAnnotation]:
    annotation_by_image_id: dict[Id, ImageAnnotation] = {}
    for image_entry in content.images:
        image_id = _normalize_id(image_entry.id)
        if image_id in annotation_by_image_id:
            layout.add_error(label_file, f"two images have the id {image_id}; give each image its own id")
        annotation_by_image_id[image_id] = _parse_image_entry(layout, label_file, image_entry)
    for value in content.annotations:
        try:
            entry = msgspec.convert(value, CocoAnnotation, strict=False)
            annotation = annotation_by_image_id.get(_normalize_id(entry.image_id))
            class_name = categories.get(_normalize_id(entry.category_id))
            if annotation is None:
                raise ValueError(f"unknown image_id {entry.image_id!r}")
            if class_name is None:
                raise ValueError(f"unknown category_id {entry.category_id!r}")
            if shape := _parse_shape(entry, class_name):
                annotation.shapes.append(shape)
            else:
                annotation.image_labels.append(class_name)
        except PARSE_ERRORS as error:
            layout.add_error(label_file, f"annotation {value.get('id')!r:.40}: {error}; correct or delete it")
    if any(value.get("keypoints") for value in content.annotations):
        layout.add_warning(label_file, "keypoints are not read, since no task uses them; their objects' boxes are")
    return list(annotation_by_image_id.values())


def _parse_image_entry(layout: Layout, label_file: Path, entry: CocoImage) -> ImageAnnotation:
    label_file_tokens = re.split(r"[ _.-]", label_file.stem)  # may include a split, as in instances_train.json
    stem = extract_stem(entry.file_name)
    directory_names = PureWindowsPath(entry.file_name).parent.parts
    image = layout.find_image(label_file, stem, [*directory_names, *label_file_tokens])
    size = parse_size(entry.width, entry.height)
    split = find_split(label_file_tokens)
    return ImageAnnotation(label_file, stem, image, size=size, split=split, coco_image_id=entry.id)


def _parse_shape(entry: CocoAnnotation, class_name: str) -> Shape | None:
    """Return None for an annotation without geometry, which labels the whole image."""
    segmentation = _parse_segmentation(entry.segmentation)
    degrees = float(entry.attributes.get("rotation") or 0) if isinstance(entry.attributes, dict) else 0
    if segmentation is not None and (degrees or not entry.bbox):
        if isinstance(segmentation, dict):
            shape = Shape(class_name, compute_encoded_box(segmentation))
        else:
            shape = Shape(class_name, compute_bounding_box(parse_vertices(np.concatenate(segmentation))))
    elif entry.bbox:
        coordinates = parse_coordinates(entry.bbox)
        if len(coordinates) != 4:
            raise ValueError("expected a bbox of left, top, width and height, and any rotation in attributes.rotation")
        left, top, width, height = coordinates
        shape = create_box_shape(class_name, [left, top, left + width, top + height], degrees)
    elif entry.keypoints or entry.segmentation:
        raise ValueError(f"expected a bbox, or a polygon of at least {MIN_POLYGON_VERTEX_COUNT} points")
    else:
        return None
    shape.segmentation = segmentation
    shape.is_crowd = parse_flag("iscrowd", entry.iscrowd)
    return shape


def _parse_segmentation(value: Any) -> list[Any] | dict[str, Any] | None:
    if not value:
        return None
    if isinstance(value, list):
        is_single_polygon = not isinstance(value[0], list)
        polygons = map(parse_vertices, [value] if is_single_polygon else value)
        return [vertices.ravel().tolist() for vertices in polygons if len(vertices) >= MIN_POLYGON_VERTEX_COUNT] or None
    mask = msgspec.convert(value, RunLengthMask, strict=False)
    height, width = mask.size
    check_size((width, height))
    if isinstance(mask.counts, list):
        check_run_lengths(mask.counts, (width, height))
    return {"size": [height, width], "counts": mask.counts}
