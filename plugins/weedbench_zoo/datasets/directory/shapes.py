"""The format-independent representation of annotated objects, and their geometry."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from weedbench_zoo.datasets.directory.orientation import Size
from weedbench_zoo.datasets.directory.rasterization import Bitmap, Segmentation, compute_foreground_box

ELLIPSE_VERTEX_COUNT = 64
MIN_POLYGON_VERTEX_COUNT = 3
MAX_COORDINATE = 10**7

PARSE_ERRORS = (ValueError, TypeError, OverflowError, msgspec.ValidationError)
"""What the conversion of a malformed value raises."""

Vertices = NDArray[np.float64]  # of shape (N, 2)


@dataclass
class Shape:
    """One annotated object, or one part of it."""

    class_key: int | str
    box: list[float]  # left, top, right, bottom
    segmentation: Segmentation | None = None
    line_number: int | None = None
    is_crowd: bool = False  # a region that detection scores ignore; it contributes to the mask as any other shape does
    is_mask_only: bool = False  # whether the shape yields no box
    group_id: int | str | None = None  # shared by the parts of one object


@dataclass
class ImageAnnotation:
    """The shapes and image-level labels that one label file declares for one image."""

    label_file: Path
    stem: str
    image: Path | None
    shapes: list[Shape] = field(default_factory=list)
    size: Size | None = None  # the image size that the label file declares
    is_normalized: bool = False  # whether coordinates are fractions of the image size, instead of pixels
    split: str | None = None
    coco_image_id: int | None = None
    image_labels: list[str] = field(default_factory=list)  # class keys


def parse_coordinates(values: ArrayLike) -> NDArray[np.float64]:
    """Convert numbers or numeric strings to a flat array, and reject NaN, infinite and implausibly large values."""
    coordinates = np.array(values, float).ravel()
    is_valid = abs(coordinates) <= MAX_COORDINATE
    if not is_valid.all():
        raise ValueError(f"expected pixel coordinates, not {coordinates[~is_valid][0]}")
    return coordinates


def parse_vertices(points: ArrayLike) -> Vertices:
    """Convert (x, y) pairs, or a flat list of alternating x and y, to an array of shape (N, 2)."""
    coordinates = parse_coordinates(points)
    if len(coordinates) % 2:
        raise ValueError(f"expected pairs of x and y, not {len(coordinates)} coordinates")
    return coordinates.reshape(-1, 2)


def parse_size(width: float | str | None, height: float | str | None) -> Size | None:
    """Convert a declared image size. Exporters write 0 or nothing where they do not know it."""
    try:
        size = parse_coordinates([width or 0, height or 0]).round()
    except ValueError as error:
        raise ValueError(f"expected the image's width and height in pixels, not {width} and {height}") from error
    return (int(size[0]), int(size[1])) if size.all() else None


def parse_flag(name: str, value: object) -> bool:
    """Convert a flag that is written as a boolean, a number or text."""
    text = str(value or 0).strip().lower()
    if text in ("1", "1.0", "true", "yes"):
        return True
    if text in ("0", "0.0", "false", "no", "unspecified"):
        return False
    raise ValueError(f"expected 0 or 1 for {name}, not {value!r:.40}")


def compute_bounding_box(vertices: Vertices) -> list[float]:
    return [*vertices.min(0).tolist(), *vertices.max(0).tolist()]


def list_corners(box: ArrayLike) -> Vertices:
    left, top, right, bottom = parse_coordinates(box)
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]])


def rotate_vertices(vertices: Vertices, degrees: float) -> Vertices:
    """Rotate `vertices` clockwise on the screen, about their mean."""
    if not np.isfinite(degrees):
        raise ValueError(f"expected a rotation in degrees, not {degrees}")
    cosine = np.cos(np.radians(degrees))
    sine = np.sin(np.radians(degrees))
    center = vertices.mean(0)
    return (center + (vertices - center) @ [[cosine, sine], [-sine, cosine]]).round(6)


def create_box_shape(class_key: int | str, box: ArrayLike, degrees: float = 0) -> Shape:
    """Create a shape with the axis-aligned box around `box`, after its rotation by `degrees`."""
    if degrees:
        return Shape(class_key, compute_bounding_box(rotate_vertices(list_corners(box), degrees)))
    return Shape(class_key, parse_coordinates(box).tolist())


def create_polygon_shape(class_key: int | str, points: ArrayLike) -> Shape:
    """Create a shape with the polygon `points` and its bounding box."""
    vertices = parse_vertices(points)
    if len(vertices) < MIN_POLYGON_VERTEX_COUNT:
        raise ValueError(f"a polygon needs at least {MIN_POLYGON_VERTEX_COUNT} points, not {len(vertices)}")
    return Shape(class_key, compute_bounding_box(vertices), [vertices.ravel().tolist()])


def create_ellipse_shape(class_key: int | str, center: ArrayLike, radii: ArrayLike, degrees: float = 0) -> Shape:
    angles = np.linspace(0, 2 * np.pi, ELLIPSE_VERTEX_COUNT, endpoint=False)
    vertices = parse_coordinates(center) + parse_coordinates(radii) * np.column_stack([np.cos(angles), np.sin(angles)])
    return create_polygon_shape(class_key, rotate_vertices(vertices, degrees) if degrees else vertices)


def create_bitmap_shape(class_key: int | str, bitmap: Bitmap) -> Shape:
    """Create a shape with `bitmap` and the box around its foreground pixels."""
    return Shape(class_key, compute_foreground_box(bitmap.decode(), bitmap.left, bitmap.top), bitmap)


def merge_groups(shapes: list[Shape]) -> list[Shape]:
    """Give the segmentations of one class and `group_id` one box. A plain box in such a group is a part of it."""
    groups = defaultdict(list)
    for shape in shapes:
        if shape.group_id is not None:
            groups[shape.class_key, shape.group_id].append(shape)
    for parts in groups.values():
        if first_part := next((part for part in parts if part.segmentation is not None), None):
            first_part.box = compute_bounding_box(parse_vertices([part.box for part in parts]))
            for part in parts:
                if part is not first_part:
                    part.is_mask_only = True
    return [shape for shape in shapes if shape.segmentation is not None or not shape.is_mask_only]
