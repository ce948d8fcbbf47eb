"""WeedsGalore: one file for each spectral band, with index masks."""

from pathlib import Path

from weedbench import RGB_BANDS, Dataset, Deferred, Sample, read_mask, read_text_file
from weedbench_zoo.datasets.band_options import format_dataset_name, parse_band_option
from weedbench_zoo.datasets.discovery import find_dataset_root
from weedbench_zoo.datasets.palettes import CROP_WEED_CLASSES

LABEL_VALUES = {0: 0, 1: 1, 2: 2, 3: 2, 4: 2, 5: 2}  # 2 to 5 are weed species
DATE_LENGTH = len("2023-05-25")  # a sample id starts with its capture date, which is also its directory name
BAND_SUFFIXES = {"red": "R", "green": "G", "blue": "B", "rededge": "RE", "nir": "NIR"}


def build(root: Path, bands: str | tuple = "red,green,blue") -> Dataset:
    """Read the dataset. `bands` selects among red, green, blue, rededge and nir."""
    band_names = parse_band_option("weedsgalore", bands, tuple(BAND_SUFFIXES))
    root = find_dataset_root(root, "splits/train.txt")
    samples = []
    for split in ("train", "val", "test"):
        for sample_id in read_text_file(root / "splits" / f"{split}.txt").split():
            directory = root / sample_id[:DATE_LENGTH]
            files = {band: directory / "images" / f"{sample_id}_{BAND_SUFFIXES[band]}.png" for band in band_names}
            mask_source = Deferred(read_mask, directory / "semantics" / f"{sample_id}.png", LABEL_VALUES)
            samples.append(Sample(sample_id, files, mask=mask_source, split=split))
    name = format_dataset_name("weedsgalore", band_names, RGB_BANDS)
    return Dataset(list(CROP_WEED_CLASSES), samples, name, label_values=LABEL_VALUES, bands=band_names)
