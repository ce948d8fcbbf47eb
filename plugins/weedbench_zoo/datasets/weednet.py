"""weedNet: near-infrared, red and NDVI images of sugar beet, with one file for each band."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from weedbench import Dataset, Deferred, InvalidFileError, Problem, Sample, read_bands, read_header, read_mask
from weedbench_zoo.datasets.band_options import format_dataset_name, parse_band_option
from weedbench_zoo.datasets.discovery import find_dataset_root, list_images
from weedbench_zoo.datasets.downloads import DatasetDownload
from weedbench_zoo.datasets.palettes import CROP_WEED_CLASSES

DOWNLOAD = DatasetDownload(
    "weednet",
    "inkyusa/weedNet",
    "4de32a57cbe695c5f9d419f917c4b2fdf7cb2ff4",
    372,
    "weedNet is by I. Sa et al., under GPL-3.0. Cite doi:10.1109/LRA.2017.2774979.",
)
DATA_DIRECTORY = "data/Sequoia/SequoiaMulti_30"
BANDS = ("nir", "red", "ndvi")
LABEL_VALUES = {0: 0, 1: 1, 2: 2}
# The frames of each plot are consecutive, so the last ones are held out from the official training split.
FIRST_VALIDATION_NUMBERS = {"crop": 43, "weed": 81}
# Consecutive frames overlap, so folds and intervals take them in blocks. The test sequences have only 15 frames.
FRAMES_PER_GROUP = {"train": 15, "test": 5}
# A test frame's red band is larger than its other bands. These are the test frames by the (x, y) in the red band of
# the others' top left corner: the offset at which NDVI, recomputed around the image center, best matches the NDVI band.
FRAMES_BY_RED_OFFSET = {
    (5, 0): (13,),
    (6, 0): (5, 11, 74, 75, 77, 78, 79, 80, 81, 82),
    (7, 0): (2, 3, 4, 6, 71, 72),
    (5, 3): (14,),
    (6, 3): (7, 8, 9, 10, 12, 73, 76, 83, 84),
    (7, 3): (0, 1, 70),
}
RED_OFFSETS = {f"test/{number:04}": offset for offset, numbers in FRAMES_BY_RED_OFFSET.items() for number in numbers}


def build(root: Path | None = None, bands: str | tuple = "nir,red,ndvi", mirror: str | None = None) -> Dataset:
    """Read the dataset. Without `root`, download it from the URL `mirror`, or from the authors' repository."""
    band_names = parse_band_option("weednet", bands, BANDS)
    root = _find_data_directory(root or DOWNLOAD.download_files(mirror))
    samples = []
    problems = []
    for directory in ("train", "test"):
        unlabeled_files = set(list_images(root / directory))
        for mask in list_images(root / f"{directory}annot"):
            number, _, plot = mask.stem.partition("_")
            files = {band: root / directory / f"{number}_{band}_{plot or 'crop'}.png" for band in BANDS}
            unlabeled_files -= set(files.values())
            sample_id = f"{directory}/{mask.stem}"
            image_source = Deferred(_read_frame, files, band_names, RED_OFFSETS.get(sample_id))
            is_held_out = number.isdecimal() and int(number) >= FIRST_VALIDATION_NUMBERS.get(plot, np.inf)
            split = "val" if directory == "train" and is_held_out else directory
            block = int(number) // FRAMES_PER_GROUP[directory] if number.isdecimal() else number
            mask_source = Deferred(read_mask, mask, LABEL_VALUES)
            samples.append(
                Sample(sample_id, image_source, mask=mask_source, split=split, group=f"{split}/{plot}{block}")
            )
        problems += [Problem(path, "orphan: this image has no mask") for path in sorted(unlabeled_files)]
    name = format_dataset_name("weednet", band_names, BANDS)
    return Dataset(list(CROP_WEED_CLASSES), samples, name, problems, label_values=LABEL_VALUES, bands=band_names)


def _find_data_directory(root: Path) -> Path:
    """Find the directory that has all bands: `root` itself, or the one in the repository at `root`."""
    if (root / "testannot").is_dir():
        return root
    return find_dataset_root(root, DATA_DIRECTORY) / DATA_DIRECTORY


def _read_frame(
    files: dict[str, Path], bands: tuple[str, ...], red_offset: tuple[int, int] | None
) -> NDArray[np.uint8]:
    (width, height), _ = read_header(files["nir"])
    planes = []
    for band in bands:
        plane = read_bands(files, [band])
        if plane.shape[:2] != (height, width):
            if band != "red" or red_offset is None:
                raise InvalidFileError(files[band], f"size mismatch: the band nir is {width}x{height}")
            # Some windows extend one column beyond the red band; that column repeats its edge.
            plane = plane.take(red_offset[1] + np.arange(height), axis=0, mode="clip")
            plane = plane.take(red_offset[0] + np.arange(width), axis=1, mode="clip")
        planes.append(plane)
    return np.dstack(planes)
