"""The report of `data check`: class counts, problems, and an image grid with the labels overlaid."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from weedbench.data.dataset import Dataset
from weedbench.data.sample import Pixels, Sample
from weedbench.errors import Problem, WeedbenchError
from weedbench.visualization.drawing import build_legend, draw_boxes, fit_image, get_class_colors, save_image_grid
from weedbench.visualization.false_color import convert_to_rgb

COLUMN_COUNT = 6
MAX_PREVIEW_COUNT = 24
PREVIEW_SIZE = 256
MASK_OPACITY = np.uint8(140)


@dataclass(frozen=True)
class DatasetReport:
    """The result of checking a dataset.

    Attributes:
        dataset: The dataset's name.
        splits: The image count of each split.
        classes: For each class, its image count in each split, its pixel count and its box count.
        problems: All problems, fatal or not.
        sheet: The path of the image grid, or None if no image could be read.
        bit_depth: The number of bits that images in 16-bit files use, or None if there are no such files.
        bands: The name of each channel of the images.
        gsd_mm: The ground sampling distance in millimeters per pixel, if it is known.
    """

    dataset: str
    splits: dict[str, int]
    classes: list[dict[str, Any]]
    problems: list[Problem]
    sheet: Path | None
    bit_depth: int | None
    bands: tuple[str, ...]
    gsd_mm: float | None

    @property
    def passed(self) -> bool:
        """Whether no problem is fatal."""
        return not any(problem.fatal for problem in self.problems)


def check_dataset(dataset: Dataset, grid_path: Path) -> DatasetReport:
    """Scan `dataset`, count its classes, and save an image grid to `grid_path`."""
    problems = dataset.get_all_problems()
    splits = dataset.get_splits()
    metadata = dataset.scan().metadata
    pixel_counts = [entry.pixel_counts for entry in metadata.values() if entry.pixel_counts is not None]
    box_labels = [sample.labels for sample in dataset.entries if sample.labels is not None]
    class_rows = []
    for index, name in enumerate(dataset.classes):
        image_counts = {
            split: sum(index in metadata[sample.id].class_indices for sample in samples)
            for split, samples in splits.items()
        }
        pixel_count = sum(counts[index] for counts in pixel_counts) if pixel_counts else None
        box_count = sum(int((labels == index).sum()) for labels in box_labels) if box_labels else None
        class_rows.append({"index": index, "class": name, **image_counts, "pixels": pixel_count, "boxes": box_count})
        if splits["test"] and image_counts["train"] and not image_counts["test"]:
            cause = f"the class {name!r} occurs in the training split but in no test image"
            problems.append(Problem(dataset.name, cause, fatal=False))
    split_sizes = {split: len(samples) for split, samples in splits.items()}
    sheet = _save_previews(dataset, splits, grid_path)
    return DatasetReport(
        dataset.name, split_sizes, class_rows, problems, sheet, dataset.bit_depth, dataset.bands, dataset.gsd_mm
    )


def _save_previews(dataset: Dataset, splits: dict[str, list[Sample]], path: Path) -> Path | None:
    """Save evenly spaced samples as a grid; return `path`, or None if no sample is readable."""
    entries = [(split, sample) for split, samples in splits.items() for sample in samples]
    if not entries:
        return None
    colors = get_class_colors(dataset.classes)
    previews = []
    for index in sorted({position * len(entries) // MAX_PREVIEW_COUNT for position in range(MAX_PREVIEW_COUNT)}):
        split, sample = entries[index]
        label = "".join(f" {name}" for class_index, name in enumerate(dataset.classes) if class_index == sample.label)
        with suppress(WeedbenchError):  # the scan has reported it
            previews.append(
                (f"{split}{label}: {sample.id.rpartition('/')[2]}", _draw_preview(sample, dataset.bands, colors))
            )
            if sample.twin:
                previews.append(("paired blurred image", _draw_preview(sample.twin, dataset.bands, colors)))
    if not previews:
        return None
    row_starts = range(0, min(len(previews), MAX_PREVIEW_COUNT), COLUMN_COUNT)
    rows = [previews[start : start + COLUMN_COUNT] for start in row_starts]
    has_spatial_labels = any(sample.label is None and sample.is_labeled for sample in dataset.entries)
    save_image_grid(path, dataset.name, rows, build_legend(dataset.classes) if has_spatial_labels else {})
    return path


def _draw_preview(sample: Sample, bands: tuple[str, ...], colors: Pixels) -> Image.Image:
    if (image := sample.image).shape[2:] != (len(bands),):
        raise WeedbenchError(f"{sample.id}: expected {len(bands)} bands, got the shape {image.shape}")
    pixels = convert_to_rgb(image, bands)
    if sample.boxes is not None and sample.labels is not None:
        preview = draw_boxes(pixels, PREVIEW_SIZE, sample.boxes, sample.labels, colors)
    else:
        preview = fit_image(pixels, PREVIEW_SIZE)
    with suppress(WeedbenchError):
        if (mask := sample.mask) is not None:
            overlay = colors[np.asarray(Image.fromarray(mask).resize(preview.size, Image.Resampling.NEAREST))]
            preview.paste(Image.fromarray(overlay), mask=Image.fromarray(overlay.any(-1) * MASK_OPACITY))
    return preview
