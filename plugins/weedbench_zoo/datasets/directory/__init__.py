"""The `folder` component: a user's dataset in a directory, in an archive, or described by a TOML file.

`settings` validates the options, `layout` classifies the files, and one module in `formats` reads the labels. Blurred
images, splits and groups are then assigned in the same way for every format.
"""

from pathlib import Path

from weedbench import Dataset, InvalidFileError
from weedbench_zoo.datasets.directory.bands import apply_band_settings, reject_band_files
from weedbench_zoo.datasets.directory.blurred_pairs import attach_blurred_images
from weedbench_zoo.datasets.directory.formats import read_dataset
from weedbench_zoo.datasets.directory.groups import assign_groups
from weedbench_zoo.datasets.directory.layout import Layout
from weedbench_zoo.datasets.directory.settings import load_settings
from weedbench_zoo.datasets.directory.splits import assign_splits
from weedbench_zoo.datasets.directory.unread_files import report_unread_files


def build(
    root: Path,
    classes: dict | None = None,
    format: str | None = None,
    images: str | None = None,
    labels: str | None = None,
    unlabelled: str | None = None,
    label_frame: str | None = None,
    aligned: bool | None = None,
    group: str | None = None,
    shares: tuple | None = None,
    seed: int | None = None,
    split_file: Path | None = None,
    blurred: str | None = None,
    label_column: str | None = None,
    bit_depth: int | None = None,
    roles: dict | None = None,
    bands: str | tuple | None = None,
    file_bands: str | tuple | None = None,
    gsd_mm: float | None = None,
    as_captured: bool | None = None,
) -> Dataset:
    """Read the dataset at `root`. Each option overrides the TOML setting of the same name."""
    options = {name: value for name, value in locals().items() if name != "root" and value is not None}
    settings = load_settings(root, options)
    layout = Layout(settings)
    if settings.bands is None:
        reject_band_files(layout)
    dataset, format_name = read_dataset(layout, root)
    attach_blurred_images(layout, dataset.entries)
    report_unread_files(layout, dataset, format_name)
    if not dataset.entries and not any(problem.fatal for problem in layout.problems):
        raise InvalidFileError(layout.root, "contains no JPEG, PNG, TIFF, BMP or WebP images")
    assign_splits(layout, dataset.entries)
    assign_groups(layout, dataset.entries)

    dataset.entries.sort(key=lambda sample: sample.id)
    dataset.name = settings.name
    dataset.problems = layout.problems
    dataset.split_fractions = settings.split_fractions
    dataset.split_seed = settings.seed
    dataset.aligned_pairs = settings.aligned is not False
    dataset.bit_depth = settings.bit_depth
    dataset.class_roles = settings.roles
    dataset.gsd_mm = settings.gsd_mm
    dataset.as_captured = settings.as_captured
    if settings.bands is not None:
        apply_band_settings(layout, dataset)
    return dataset
