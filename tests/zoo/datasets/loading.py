"""Dataset loaders and reference values for the tests in this package."""

import numpy as np

import weedbench
from tests.support.files import create_class_mask

BLACK = (0, 0, 0)
RED = (255, 0, 0)
GREEN = (0, 255, 0)
CLASS_NAMES = {0: "soil", 1: "crop", 2: "weed"}
EXPECTED_MASK = create_class_mask()
PEANUT_PIXEL_COUNTS = [28_699_067, 4_828_110, 1_032_823]


def load_directory(root, **options):
    return weedbench.create("dataset", "folder", root=root, **options)


def load_valid_dataset(name, root, **options):
    """Load a named dataset, and assert that it has no fatal problem."""
    dataset = weedbench.create("dataset", name, root=root, **options)
    assert [problem for problem in dataset.get_all_problems() if problem.fatal] == []
    return dataset


def count_mask_pixels(dataset):
    """Return the pixel count of each class."""
    return sum(
        np.bincount(sample.mask.ravel(), minlength=len(dataset.classes)) for sample in dataset.samples()
    ).tolist()
