"""Select and reorder the bands of a dataset."""

from collections.abc import Sequence

from weedbench.data.dataset import Dataset
from weedbench.data.sample import Deferred, Pixels
from weedbench.errors import WeedbenchError
from weedbench.utils.band_names import format_band_names


def select_bands(dataset: Dataset, bands: Sequence[str]) -> None:
    """Make the images of a dataset that is not yet scanned have exactly `bands`, matched by name."""
    if tuple(bands) == dataset.bands:
        return
    if missing := [band for band in bands if band not in dataset.bands]:
        raise WeedbenchError(
            f"the dataset {dataset.name!r} has no band {format_band_names(missing)}; its bands are "
            f"{format_band_names(dataset.bands)}"
        )
    indices = tuple(dataset.bands.index(band) for band in bands)
    for sample in dataset.list_samples_and_pairs():
        if sample.image_source is not None:
            sample.image_source = Deferred(_take_bands, sample.image_source, indices, len(dataset.bands))
    dataset.bands = tuple(bands)


def _take_bands(source: Pixels | Deferred, indices: tuple[int, ...], band_count: int) -> Pixels:
    pixels = source() if isinstance(source, Deferred) else source
    if pixels.shape[2:] != (band_count,):
        raise WeedbenchError(f"expected an image with {band_count} bands, got the shape {pixels.shape}")
    return pixels.take(indices, axis=2)
