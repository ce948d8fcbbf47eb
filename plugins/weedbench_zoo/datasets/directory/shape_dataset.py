"""Conversion of box, polygon and image-level annotations, from any format, to a dataset."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weedbench import IGNORE, Dataset, Deferred, Sample
from weedbench_zoo.datasets.directory.layout import Layout
from weedbench_zoo.datasets.directory.orientation import LabelFrame, Size, infer_label_frames
from weedbench_zoo.datasets.directory.rasterization import Segmentation, check_size, rasterize_mask
from weedbench_zoo.datasets.directory.shape_classes import BACKGROUND_LABEL, IGNORE_LABEL, resolve_classes
from weedbench_zoo.datasets.directory.shapes import ImageAnnotation, Shape, list_corners
from weedbench_zoo.datasets.pairing import defer_missing_image

FALLBACK_IMAGE_SIZE = (1000, 1000)  # scales normalized labels that have no image; IoU does not depend on it
CLIP_TOLERANCE = 0.01  # the fraction of the image size by which a box may exceed the image without a warning
MAX_VERTEX_DISTANCE = 10  # in multiples of the image's longer side; rasterization allocates by the polygon's perimeter


def build_shape_dataset(
    layout: Layout,
    annotations: list[ImageAnnotation],
    class_names: Mapping[Any, str],
    keys_by_id: Mapping[Any, Any] | None = None,
) -> Dataset:
    """Build a dataset with boxes, and masks if every object has a segmentation; or else with image-level labels.

    Args:
        layout: The dataset's files.
        annotations: The content of the label files.
        class_names: The name of each class key. The `classes` setting may rename, merge, order or ignore them.
        keys_by_id: The class key of each further id by which that setting may refer to a class.
    """
    has_masks = _check_segmentations(layout, annotations, class_names)
    classes, class_indices = resolve_classes(layout, class_names, keys_by_id or {}, has_masks)
    dataset = Dataset(classes, [], label_values=class_indices)
    if tagged := [annotation for annotation in annotations if annotation.image_labels]:
        if not any(annotation.shapes for annotation in annotations):
            dataset.entries = _build_classification_samples(layout, tagged, class_indices)
            return dataset
        cause = f"the image-level labels of {len(tagged)} images are not read, since the dataset has shapes"
        layout.add_warning(tagged[0].label_file, f"{cause}; to classify images, export the labels without shapes")

    if layout.settings.unlabelled == "empty":
        annotations = annotations + create_empty_annotations(layout, annotations)
    label_sizes = [(annotation.image, annotation.size) for annotation in annotations if annotation.image]
    frames = infer_label_frames(layout, label_sizes)
    for annotation in annotations:
        frame = frames[annotation.image] if annotation.image in frames else _get_declared_frame(layout, annotation)
        dataset.entries.append(_build_sample(layout, annotation, frame, dataset, class_names, has_masks))
    return dataset


def create_empty_annotations(layout: Layout, annotations: list[ImageAnnotation]) -> list[ImageAnnotation]:
    """Create an annotation without shapes for each image that `annotations` do not cover."""
    labeled_images = {annotation.image for annotation in annotations}
    return [ImageAnnotation(image, image.stem, image) for image in layout.images if image not in labeled_images]


def _check_segmentations(layout: Layout, annotations: list[ImageAnnotation], class_names: Mapping[Any, str]) -> bool:
    """Return whether there are objects and all have a segmentation. Warn if only some have one."""
    has_segmentation = False
    box_only = []
    for annotation in annotations:
        for shape in annotation.shapes:
            if class_names.get(shape.class_key) in (BACKGROUND_LABEL, IGNORE_LABEL):
                continue
            if shape.segmentation is not None:
                has_segmentation = True
            elif not shape.is_crowd:
                box_only.append((annotation, shape))
    if has_segmentation and box_only:
        annotation, shape = box_only[0]
        cause = f"{len(box_only)} objects have no segmentation, so the dataset has no masks"
        hint = f"to get masks, draw their polygons, starting in {annotation.stem}"
        layout.add_warning(annotation.label_file, f"{cause}; {hint}", shape.line_number)
    return has_segmentation and not box_only


def _get_declared_frame(layout: Layout, annotation: ImageAnnotation) -> LabelFrame:
    """Return the frame of labels whose image is missing or unreadable."""
    size = annotation.size or FALLBACK_IMAGE_SIZE
    try:
        check_size(size)
    except ValueError as error:
        layout.add_error(annotation.label_file, f"{annotation.stem}: {error}")
        annotation.size = None
        return LabelFrame(FALLBACK_IMAGE_SIZE)
    return LabelFrame(size)


def _create_sample(layout: Layout, annotation: ImageAnnotation, **fields: Any) -> Sample:
    label_file = annotation.label_file
    if annotation.image:
        sample_id = layout.get_sample_id(annotation.image)
        image_split = layout.get_split(annotation.image)
    else:
        sample_id = "/".join([*layout.list_distinguishing_directories(label_file), annotation.stem])
        image_split = None
    image = annotation.image or defer_missing_image(label_file, annotation.stem)
    split = image_split or layout.get_split(label_file) or annotation.split
    return Sample(sample_id, image, split=split, coco_image_id=annotation.coco_image_id, **fields)


def _build_classification_samples(
    layout: Layout, annotations: list[ImageAnnotation], class_indices: Mapping[Any, int]
) -> list[Sample]:
    """Build a sample for each image. Remove from `layout` those whose labels are all ignored, which are no orphans."""
    samples = []
    ignored_images = set()
    for annotation in annotations:
        labels = sorted({class_indices[key] for key in annotation.image_labels} - {IGNORE})
        if len(labels) > 1:
            cause = f"{annotation.stem} has several image-level labels: {', '.join(annotation.image_labels)}"
            layout.add_error(annotation.label_file, f'{cause}; merge them in [classes], or map all but one to "ignore"')
        if labels:
            samples.append(_create_sample(layout, annotation, label=labels[0]))
        else:
            ignored_images.add(annotation.image)
    layout.exclude_images([image for image in layout.images if image in ignored_images])
    return samples


def _build_sample(
    layout: Layout,
    annotation: ImageAnnotation,
    frame: LabelFrame,
    dataset: Dataset,
    class_names: Mapping[Any, str],
    has_masks: bool,
) -> Sample:
    label_file = annotation.label_file
    if annotation.size is not None and annotation.size != frame.size:
        sizes = f"declared as {_format_size(annotation.size)}, but the image is {_format_size(frame.size)}"
        layout.add_error(label_file, f"size mismatch: {annotation.stem} is {sizes}")
    scale = np.array(frame.size if annotation.is_normalized else (1, 1))
    object_classes = range(int(has_masks), len(dataset.classes))
    objects = []
    crowds = []
    regions: list[tuple[int, Segmentation]] = []
    for shape in annotation.shapes:
        if shape.class_key not in class_names:
            cause = f"unknown class {shape.class_key!r} in {annotation.stem}; known: {', '.join(map(str, class_names))}"
            layout.add_error(label_file, cause, shape.line_number)
            continue
        try:
            corners = _clip_box(layout, annotation, shape, scale, frame.size)
            segmentation = _scale_segmentation(shape.segmentation, scale, frame.size) if has_masks else None
        except ValueError as error:
            layout.add_error(label_file, f"{annotation.stem}: {error}; correct or delete it", shape.line_number)
            continue
        class_index = dataset.label_values[shape.class_key]
        class_name = class_names[shape.class_key]

        if segmentation is not None:
            regions.append((class_index, segmentation))
        elif shape.is_crowd:  # which pixels of the box are plants is unknown, except where other shapes cover it
            regions.insert(0, (IGNORE, [list_corners(corners)]))
        else:
            regions.append((class_index, [list_corners(corners)]))

        if class_name == IGNORE_LABEL and class_index == IGNORE and not has_masks:
            crowds += [(corners, index) for index in object_classes]
        elif class_index == IGNORE or class_name == BACKGROUND_LABEL or shape.is_mask_only:
            continue
        elif not shape.is_crowd:
            objects.append((corners, class_index))
        elif class_index in object_classes:
            crowds.append((corners, class_index))

    def orient_boxes(entries: list[tuple[NDArray[np.float64], int]]) -> NDArray[np.float64]:
        return frame.orient_boxes(np.reshape([corners for corners, _ in entries], (-1, 2, 2)))

    return _create_sample(
        layout,
        annotation,
        mask=Deferred(rasterize_mask, regions, frame, str(label_file)) if has_masks else None,
        boxes=orient_boxes(objects),
        labels=[class_index for _, class_index in objects],
        crowd_boxes=orient_boxes(crowds) if crowds else None,
        crowd_labels=[class_index for _, class_index in crowds] or None,
        size=frame.upright_size,
    )


def _clip_box(
    layout: Layout, annotation: ImageAnnotation, shape: Shape, scale: NDArray[np.integer], image_size: Size
) -> NDArray[np.float64]:
    """Return the shape's two corners in pixels, clipped to the image. Raise ValueError if no area remains."""
    corners = np.reshape(shape.box, (2, 2)) * scale
    clipped = corners.clip(0, image_size)
    if not _has_area(clipped) or not np.isfinite(corners).all():
        defect = "box outside the image" if _has_area(corners) else "zero-area box"
        raise ValueError(f"{defect} at {corners.ravel().round(1).tolist()}")
    tolerance_pixels = np.maximum(CLIP_TOLERANCE * np.array(image_size), 1)
    if (abs(corners - clipped) > tolerance_pixels).any():
        cause = f"a box exceeds the bounds of {annotation.stem}, and was clipped"
        layout.add_warning(annotation.label_file, cause, shape.line_number)
    return clipped


def _scale_segmentation(
    segmentation: Segmentation | None, scale: NDArray[np.integer], image_size: Size
) -> Segmentation | None:
    """Return the segmentation in pixels. Raise ValueError if it does not fit the image."""
    if isinstance(segmentation, dict) and (mask_size := tuple(segmentation["size"][::-1])) != image_size:
        raise ValueError(f"a run-length encoded mask is {_format_size(mask_size)}, not {_format_size(image_size)}")
    if not isinstance(segmentation, list):
        return segmentation
    polygons = [np.reshape(polygon, (-1, 2)) * scale for polygon in segmentation]
    distance = max(abs(polygon).max() for polygon in polygons)
    if distance > MAX_VERTEX_DISTANCE * max(image_size):
        raise ValueError(f"a polygon has a vertex far outside the image, at {distance:g}")
    return polygons


def _has_area(corners: NDArray[np.float64]) -> bool:
    return bool((corners[1] > corners[0]).all())


def _format_size(size: Size) -> str:
    return f"{size[0]}x{size[1]}"
