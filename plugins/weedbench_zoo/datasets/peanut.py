"""The peanut dataset of Tran and Phan: images with color masks."""

from pathlib import Path

from weedbench import Dataset, read_toml_file
from weedbench_zoo.datasets.discovery import find_dataset_root, list_images
from weedbench_zoo.datasets.downloads import DatasetDownload
from weedbench_zoo.datasets.pairing import add_mask_samples
from weedbench_zoo.datasets.palettes import CROP_WEED_CLASSES, CROP_WEED_COLORS

DOWNLOAD = DatasetDownload(
    "peanut",
    "ptdkhoa/Peanut-dataset",
    "ec8e68d19b15487c56a6cff6f309f822861b05f9",
    88,
    "The peanut dataset is by T. H. Y. Tran and T. D. K. Phan (IEEE Access 11, 2023), under CC BY-SA 4.0.",
)
SPLIT_FILE = Path(__file__).with_name("peanut_split.toml")


def build(root: Path | None = None, mirror: str | None = None) -> Dataset:
    """Read the dataset. Without `root`, download it from the URL `mirror`, or from the authors' repository.

    The complete dataset has a stored split. That of any other selection of images is drawn.
    """
    root = find_dataset_root(root or DOWNLOAD.download_files(mirror), "labels/*.png")
    dataset = Dataset(list(CROP_WEED_CLASSES), [], "peanut", label_values=CROP_WEED_COLORS)
    add_mask_samples(dataset, list_images(root / "images"), list_images(root / "labels"))
    assignments = _read_assignments()
    if {sample.id for sample in dataset.entries} == assignments.keys():
        for sample in dataset.entries:
            sample.split, sample.group = assignments[sample.id]
    return dataset


def _read_assignments() -> dict[str, tuple[str, str]]:
    """Return the split and the group of each sample id."""
    return {
        f"{number:04}": (split, f"{first:04}-{last:04}")
        for split, ranges in read_toml_file(SPLIT_FILE).items()
        for first, last in ranges
        for number in range(first, last + 1)
    }
