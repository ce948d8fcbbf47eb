"""The UAV sorghum dataset of Genze et al.: motion-blurred images with color masks."""

from pathlib import Path
from typing import Literal

from weedbench import Dataset
from weedbench_zoo.datasets.discovery import find_dataset_root, list_images
from weedbench_zoo.datasets.downloads import DatasetDownload
from weedbench_zoo.datasets.pairing import add_mask_samples
from weedbench_zoo.datasets.palettes import SORGHUM_CLASSES, SORGHUM_COLORS

DOWNLOAD = DatasetDownload(
    "uav-sorghum",
    "grimmlab/UAVWeedSegmentation",
    "514a08d1aca6bf3d04fe95844e987d8dba0343d7",
    161,
    "The UAV sorghum dataset is by N. Genze et al., under the MIT licence. Cite doi:10.1016/j.compag.2022.107388.",
)
VALIDATION_IMAGE_IDS = ("trainval_00", "trainval_08")  # held out from the twelve official training images


def build(
    root: Path | None = None, test: Literal["test", "test_different_bbch"] = "test", mirror: str | None = None
) -> Dataset:
    """Read the dataset. `test` is the directory of the test split.

    Without `root`, download it from the URL `mirror`, or from the authors' repository.
    """
    root = find_dataset_root(root or DOWNLOAD.download_files(mirror), f"{test}/msk")
    name = "uav-sorghum" if test == "test" else f"uav-sorghum:test={test}"
    dataset = Dataset(
        SORGHUM_CLASSES, [], name, label_values=SORGHUM_COLORS, class_roles={"sorghum": "crop"}, as_captured=True
    )
    for split, directory in {"train": root / "trainval", "test": root / test}.items():
        images = list_images(directory / "img")
        masks = list_images(directory / "msk")
        add_mask_samples(dataset, images, masks, split=split, affix_pattern=r"_(img|msk)$")
    for sample in dataset.entries:
        if sample.id in VALIDATION_IMAGE_IDS:
            sample.split = "val"
    return dataset
