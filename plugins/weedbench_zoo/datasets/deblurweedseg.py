"""DeBlurWeedSeg: mosaics of a sharp and a blurred patch from two flights, each patch with its own mask."""

import csv
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from weedbench import Dataset, Deferred, InvalidFileError, Sample, read_image, read_text_file
from weedbench_zoo.datasets.discovery import find_dataset_root
from weedbench_zoo.datasets.palettes import SORGHUM_CLASSES, SORGHUM_COLORS

TILE_SIZE = 128
BORDER_WIDTH = 4
TILE_STRIDE = TILE_SIZE + BORDER_WIDTH

IMAGE_ROW = 0
MASK_ROW = 1
SHARP_COLUMN = 0
BLURRED_COLUMN = 1
REDRAWN_COLUMN = 3  # only in the mosaics of gt_testset
GSD_MM = 1.0  # stated in the paper, for its altitude of 5 m


def build(root: Path, redrawn_masks: bool = False) -> Dataset:
    """Read the dataset.

    `redrawn_masks` scores blurred test images against masks annotated on NAFNet's output, which favor NAFNet.
    """
    root = find_dataset_root(root, "splits/train.csv")
    samples = []
    for split in ("train", "val", "test"):
        use_redrawn_mask = redrawn_masks and split == "test"
        for sample_id in _read_sample_ids(root / "splits" / f"{split}.csv"):
            mosaic_file = root / ("gt_testset" if use_redrawn_mask else "gt") / f"{sample_id}.png"
            blurred_sample = Sample(
                sample_id,
                Deferred(_read_tile, mosaic_file, IMAGE_ROW, BLURRED_COLUMN),
                mask=Deferred(_read_mask_tile, mosaic_file, REDRAWN_COLUMN if use_redrawn_mask else BLURRED_COLUMN),
            )
            sharp_sample = Sample(
                sample_id,
                Deferred(_read_tile, mosaic_file, IMAGE_ROW, SHARP_COLUMN),
                mask=Deferred(_read_mask_tile, mosaic_file, SHARP_COLUMN),
                twin=blurred_sample,
                split=split,
            )
            samples.append(sharp_sample)
    return Dataset(
        SORGHUM_CLASSES,
        samples,
        aligned_pairs=False,
        label_values=SORGHUM_COLORS,
        class_roles={"sorghum": "crop"},
        gsd_mm=GSD_MM,
    )


def _read_sample_ids(split_file: Path) -> list[str]:
    rows = csv.DictReader(read_text_file(split_file).splitlines())
    if "filename" not in (rows.fieldnames or []):
        raise InvalidFileError(split_file, "expected a column named filename")
    return [row["filename"].strip() for row in rows]


def _read_tile(mosaic_file: Path, row: int, column: int) -> NDArray[np.uint8]:
    mosaic = read_image(mosaic_file)
    height, width = mosaic.shape[:2]
    row_count, bottom_margin = divmod(height, TILE_STRIDE)
    column_count, right_margin = divmod(width, TILE_STRIDE)
    is_valid_grid = row_count == 2 and column_count in (2, 4) and max(bottom_margin, right_margin) <= BORDER_WIDTH
    if not is_valid_grid or column >= column_count:
        raise InvalidFileError(
            mosaic_file, f"expected a mosaic of 268x268 (532x268 in gt_testset), not {width}x{height}"
        )
    top = row * TILE_STRIDE + BORDER_WIDTH
    left = column * TILE_STRIDE + BORDER_WIDTH
    return mosaic[top : top + TILE_SIZE, left : left + TILE_SIZE].copy()


def _read_mask_tile(mosaic_file: Path, column: int) -> NDArray[np.uint8]:
    tile = _read_tile(mosaic_file, MASK_ROW, column)
    class_masks = np.stack([(tile == color).all(-1) for color in SORGHUM_COLORS])
    is_known = class_masks.any(0)
    if not is_known.all():
        raise InvalidFileError(mosaic_file, f"unknown mask value {tuple(tile[~is_known][0].tolist())}")
    return class_masks.argmax(0).astype(np.uint8)
