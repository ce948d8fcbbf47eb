"""Semantic segmentation masks: one mask file for each image."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weedbench import (
    Dataset,
    Deferred,
    InvalidFileError,
    Sample,
    apply_exif_orientation,
    read_header,
    read_mask,
    read_mask_values,
)
from weedbench_zoo.datasets.directory.class_mapping import index_classes
from weedbench_zoo.datasets.directory.content import MAX_VALUES_PER_MASK, detect_role, is_jpeg
from weedbench_zoo.datasets.directory.jpeg_masks import merge_jpeg_values, read_jpeg_mask, select_flat_pixels
from weedbench_zoo.datasets.directory.layout import Layout
from weedbench_zoo.datasets.directory.mask_classes import read_mask_classes
from weedbench_zoo.datasets.directory.naming import Role
from weedbench_zoo.datasets.directory.orientation import UPRIGHT, Size, infer_label_frames
from weedbench_zoo.datasets.pairing import defer_missing_image

MAX_SAMPLED_MASKS = 300


def find_label_files(layout: Layout) -> list[Path]:
    return layout.masks


def find_unmarked_masks(layout: Layout) -> list[Path]:
    """Find each x.png that has an image x in another file format beside it, if the settings declare mask values."""
    if not layout.settings.has_class_values:
        return []
    non_png_stems = {path.with_suffix("") for path in layout.images if path.suffix.lower() != ".png"}
    return [path for path in layout.images if path.suffix.lower() == ".png" and path.with_suffix("") in non_png_stems]


def read_dataset(layout: Layout, label_files: list[Path]) -> Dataset:
    class_names = _get_class_names(layout)
    if not class_names:
        layout.add_error(layout.root, _describe_undeclared_values(layout, label_files))
    elif jpeg_masks := list(filter(is_jpeg, label_files)):
        cause = f"{len(jpeg_masks)} masks have JPEG compression; each pixel is read as the nearest declared value"
        layout.add_warning(jpeg_masks[0], cause)
    classes, class_indices = index_classes(class_names)
    mask_by_image, orphans = layout.match_to_images(label_files)
    frames = infer_label_frames(layout, _read_mask_sizes(mask_by_image))

    def defer_mask(mask: Path, orientation: int) -> Deferred | None:
        return Deferred(_read_upright_mask, mask, class_indices, orientation) if class_names else None

    samples = []
    for image, mask in mask_by_image.items():
        mask_source = defer_mask(mask, frames[image].orientation if image in frames else UPRIGHT)
        samples.append(Sample(layout.get_sample_id(image), image, mask=mask_source, split=layout.get_split(image)))
    for mask in orphans:
        image_source = defer_missing_image(mask, mask.stem)
        mask_source = defer_mask(mask, UPRIGHT)
        samples.append(Sample(layout.get_sample_id(mask), image_source, mask=mask_source, split=layout.get_split(mask)))
    return Dataset(classes, samples, label_values=class_indices)


def _get_class_names(layout: Layout) -> dict[Any, str]:
    """Return the mask values in the settings, or else those that the export declares, which the settings may rename."""
    overrides = layout.settings.classes
    class_names = overrides if layout.settings.has_class_values else read_mask_classes(layout)
    for key in overrides:
        if isinstance(key, str) and (class_names is overrides or key not in class_names.values()):
            cause = f'the class key {key!r} is neither a number nor a color such as "#00ff00"'
            raise InvalidFileError(layout.root, cause)
    return {value: overrides.get(name, name) for value, name in class_names.items()}


def _read_mask_sizes(mask_by_image: dict[Path, Path]) -> Iterator[tuple[Path, Size]]:
    """Yield each image with its mask's size. Skip masks with their own EXIF rotation, which `read_mask` applies."""
    for image, mask in mask_by_image.items():
        try:
            size, orientation = read_header(mask)
        except InvalidFileError:
            continue  # the dataset scan reports unreadable masks
        if orientation == UPRIGHT:
            yield image, size


def _read_upright_mask(path: Path, class_indices: Mapping[Any, int], orientation: int) -> NDArray[np.uint8]:
    read_file = read_jpeg_mask if is_jpeg(path) else read_mask
    return apply_exif_orientation(read_file(path, class_indices), orientation)


def _describe_undeclared_values(layout: Layout, masks: list[Path]) -> str:
    """Return an error message with a TOML template for the values in a subset of `masks`."""
    pixel_counts: Counter[Any] = Counter()
    step = len(masks) // MAX_SAMPLED_MASKS + 1
    for mask in masks[::step]:
        try:
            values, value_indices = read_mask_values(mask, as_colors=False)
        except InvalidFileError:
            continue
        if is_jpeg(mask) and detect_role([mask]) is not Role.IMAGE:
            value_indices = select_flat_pixels(value_indices)
        elif len(values) > MAX_VALUES_PER_MASK:
            return (
                f"{mask} contains {len(values)} values. Save masks as PNG without antialiasing. If it is not a mask, "
                "select the directories with the settings images, labels and blurred"
            )
        counts = np.bincount(value_indices.ravel())
        pixel_counts.update({values[index]: int(counts[index]) for index in np.flatnonzero(counts)})
    if any(map(is_jpeg, masks)):
        pixel_counts = merge_jpeg_values(pixel_counts)
    template = layout.settings.format_toml_template(_format_class_lines(pixel_counts))
    return (
        "the classes of the mask values are not declared, and cannot be inferred. Save these lines as "
        f'{layout.settings.name}.toml, name each class (the background first; "ignore" excludes a value), '
        f"and pass that file instead of the directory:\n\n{template}"
    )


def _format_class_lines(pixel_counts: Counter[Any]) -> list[str]:
    """Format one TOML line for each mask value, in order of decreasing frequency."""
    has_colors = any(isinstance(value, tuple) for value in pixel_counts)
    lines = []
    for index, (value, pixel_count) in enumerate(pixel_counts.most_common()):
        frequency = f"{pixel_count / pixel_counts.total():.1%} of the pixels"
        if has_colors:
            color = value if isinstance(value, tuple) else (value, value, value)
            hex_color = "#{:02x}{:02x}{:02x}".format(*color)
            lines.append(f'"{hex_color}" = "class_{index}"  # {color}, {frequency}')
        else:
            lines.append(f'{value} = "class_{index}"  # {frequency}')
    return lines
