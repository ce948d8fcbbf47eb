"""LabelMe: one JSON file of rectangles, polygons, circles, bitmaps and flags for each image."""

import base64
import io
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from PIL import Image

from weedbench import Dataset
from weedbench_zoo.datasets.decoding import read_json
from weedbench_zoo.datasets.directory.formats.per_image_files import build_dataset, read_annotations
from weedbench_zoo.datasets.directory.layout import Layout
from weedbench_zoo.datasets.directory.rasterization import Bitmap, check_size
from weedbench_zoo.datasets.directory.shape_classes import BACKGROUND_LABEL, IGNORE_LABEL
from weedbench_zoo.datasets.directory.shapes import (
    PARSE_ERRORS,
    ImageAnnotation,
    Shape,
    Vertices,
    compute_bounding_box,
    create_bitmap_shape,
    create_ellipse_shape,
    create_polygon_shape,
    list_corners,
    merge_groups,
    parse_flag,
    parse_size,
    parse_vertices,
)

ZERO_AREA_SHAPE_TYPES = ("point", "points", "line", "linestrip")
POLYGON_SHAPE_TYPES = ("polygon", "oriented_rectangle", "rotation")  # X-AnyLabeling writes "rotation"


class LabelMeFile(msgspec.Struct, rename="camel"):
    shapes: list[Any]  # converted one by one, so that each invalid shape is reported
    flags: dict[str, Any] | list[Any] | None = None
    image_path: str | None = None
    image_width: float | str | None = None
    image_height: float | str | None = None


class LabelMeShape(msgspec.Struct):
    label: str | int
    points: list[Any]
    shape_type: str | None = None
    group_id: int | str | None = None
    mask: str | None = None  # a base64-encoded PNG
    difficult: Any = None  # X-AnyLabeling writes it


def is_labelme_json(content: bytes) -> bool:
    return b'"shapes"' in content


def find_label_files(layout: Layout) -> list[Path]:
    json_files = [path for path in layout.label_candidates if path.suffix.lower() == ".json"]
    return [path for path in json_files if is_labelme_json(path.read_bytes())]


def read_dataset(layout: Layout, label_files: list[Path]) -> Dataset:
    """Read the files. If any object has a segmentation, rectangles are treated as polygons too."""
    annotations = read_annotations(layout, label_files, _parse_file)
    shapes = [shape for annotation in annotations for shape in annotation.shapes]
    if any(shape.segmentation for shape in shapes if shape.class_key not in (BACKGROUND_LABEL, IGNORE_LABEL)):
        for shape in shapes:
            if not shape.segmentation:
                shape.segmentation = [list_corners(shape.box).ravel().tolist()]
        for annotation in annotations:
            annotation.shapes = merge_groups(annotation.shapes)
    return build_dataset(layout, annotations)


def _parse_file(layout: Layout, annotation: ImageAnnotation) -> str:
    content = msgspec.convert(read_json(annotation.label_file), LabelMeFile, strict=False)
    annotation.size = parse_size(content.image_width, content.image_height)
    if isinstance(content.flags, dict):
        annotation.image_labels = [name for name, value in content.flags.items() if value is True]
    for shape_number, value in enumerate(content.shapes, 1):
        try:
            entry = msgspec.convert(value, LabelMeShape, strict=False)
            if entry.shape_type in ZERO_AREA_SHAPE_TYPES:
                cause = f"shape {shape_number} is a {entry.shape_type}, which has no area, and is skipped"
                layout.add_warning(annotation.label_file, f"{cause}; to use it, draw it as a rectangle or polygon")
                continue
            shape = _parse_shape(entry)
            shape.group_id = None if entry.group_id == "" else entry.group_id
            shape.is_crowd = parse_flag("difficult", entry.difficult)
            annotation.shapes.append(shape)
        except PARSE_ERRORS as error:
            layout.add_error(annotation.label_file, f"shape {shape_number}: {error}; correct or delete it")
    return content.image_path or ""


def _parse_shape(entry: LabelMeShape) -> Shape:
    class_name = str(entry.label).strip()
    shape_type = entry.shape_type or "polygon"
    points = parse_vertices(entry.points)
    if shape_type in POLYGON_SHAPE_TYPES:
        return create_polygon_shape(class_name, points)
    if shape_type not in ("rectangle", "circle", "mask"):
        raise ValueError(f"the shape_type {shape_type!r} is not a rectangle, polygon, circle or mask")
    if len(points) < 2:
        raise ValueError(f"a {shape_type} needs 2 points, not {len(points)}")
    if shape_type == "rectangle":
        return Shape(class_name, compute_bounding_box(points))
    if shape_type == "circle":
        return create_ellipse_shape(class_name, points[0], np.linalg.norm(points[1] - points[0]))
    return create_bitmap_shape(class_name, _decode_bitmap(entry.mask or "", points))


def _decode_bitmap(encoded_png: str, corners: Vertices) -> Bitmap:
    """Decode a mask whose first and last pixels are at `corners`."""
    left, top, right, bottom = map(int, compute_bounding_box(corners))
    width = right - left + 1
    height = bottom - top + 1
    try:
        with Image.open(io.BytesIO(base64.b64decode(encoded_png)), formats=["PNG"]) as image:
            size = image.size
            check_size(size)
            if abs(image.width - width) > 1 or abs(image.height - height) > 1:  # moving a shape can round its corners
                raise ValueError(f"the mask is {image.width}x{image.height}, but its points span {width}x{height}")
            pixels = np.asarray(image).reshape(image.width * image.height, -1)[:, :3].any(1)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError("the mask is not a base64-encoded PNG") from error
    run_starts = np.flatnonzero(np.diff(pixels, prepend=False))
    return Bitmap(left, top, size, np.diff([0, *run_starts, pixels.size]))
