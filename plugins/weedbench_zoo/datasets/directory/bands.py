"""The bands of a multispectral dataset."""

import json
import re

from weedbench import Dataset, Deferred, InvalidFileError, Sample, normalize_name
from weedbench_zoo.datasets.band_options import format_dataset_name
from weedbench_zoo.datasets.directory.layout import Layout

BAND_PATTERN = re.compile(r"(?<![a-z\d])(nir|ndvi|red|green|blue|rededge|re|reg|gre|r|g|b)(?![a-z\d])")
INFRARED_BANDS = {"nir", "ndvi"}


def reject_band_files(layout: Layout) -> None:
    """Raise if two images differ only in a band name, one of them infrared: they would be read as separate scenes."""
    if not any(band in image.name.lower() for image in layout.images for band in INFRARED_BANDS):
        return
    bands_by_scene: dict[tuple[object, str], set[str]] = {}
    for image in layout.images:
        stem = normalize_name(image.stem)
        bands = bands_by_scene.setdefault((image.parent, BAND_PATTERN.sub("", stem)), set())
        bands.update(BAND_PATTERN.findall(stem)[-1:])
        if len(bands) > 1 and bands & INFRARED_BANDS:
            raise InvalidFileError(
                image,
                f"holds one band of a multispectral image ({', '.join(sorted(bands))}). Name the bands to read with "
                f"the setting bands = {json.dumps(sorted(bands))}, or select color images with "
                'images = "..." (a directory or glob pattern)',
            )


def apply_band_settings(layout: Layout, dataset: Dataset) -> None:
    """Set the dataset's bands, and give each image that has a file for each band all of these files."""
    settings = layout.settings
    dataset.bands = settings.bands
    dataset.file_bands = None if layout.band_files else settings.file_bands or settings.bands
    dataset.name = format_dataset_name(dataset.name, settings.bands, settings.file_bands or settings.bands)
    for sample in dataset.list_samples_and_pairs():
        if isinstance(source := sample.image_source, Deferred) and source.file in layout.band_files:
            sample.image_source = Sample(sample.id, layout.band_files[source.file]).image_source
