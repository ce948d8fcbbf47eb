"""The soybean dataset of dos Santos Ferreira et al.: image segments in class directories."""

from pathlib import Path

from weedbench import Dataset, Problem, Sample
from weedbench_zoo.datasets.discovery import find_dataset_root, list_images, list_subdirectories

CLASS_BY_DIRECTORY = {"soybean": "crop", "grass": "weed", "broadleaf": "weed", "soil": "soil"}
DUPLICATE_DIRECTORY = "dataset"  # one distribution repeats every file under dataset/dataset


def build(root: Path, soil: bool = False) -> Dataset:
    """Read the dataset. `soil` adds the soil segments as a third class."""
    root = find_dataset_root(root, "broadleaf")
    classes = ["crop", "weed", "soil"] if soil else ["crop", "weed"]
    samples = []
    problems = []
    for directory_name, class_name in CLASS_BY_DIRECTORY.items():
        if class_name not in classes:
            continue
        images = list_images(root / directory_name)
        if not images:
            problems.append(Problem(root / directory_name, "this class directory is missing or empty"))
        for image in images:
            samples.append(Sample(f"{directory_name}/{image.stem}", image, label=classes.index(class_name)))
    for directory in list_subdirectories(root):
        if directory.name not in (*CLASS_BY_DIRECTORY, DUPLICATE_DIRECTORY):
            problems.append(Problem(directory, "unexpected class directory"))
    return Dataset(classes, samples, problems=problems, split_fractions=(0.6, 0.1, 0.3))
