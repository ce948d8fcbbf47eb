"""The one scale at which `predict` reads all 16-bit files."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from weedbench.data.bit_depth import BIT_DEPTHS, detect_bit_depth
from weedbench.data.images import read_16_bit_maximum
from weedbench.deployment.input_files import InputFile
from weedbench.deployment.raster.header import require_geo
from weedbench.deployment.schema import BundleManifest
from weedbench.errors import InvalidFileError, WeedbenchError

logger = logging.getLogger(__name__)


def select_bit_depth(
    files: Sequence[InputFile], manifest: BundleManifest, previous: int | None, file_bands: Sequence[str] | None = None
) -> int | None:
    """Select one scale for the 16-bit files: the first that fits of earlier outputs', the dataset's and their own."""
    image_paths = [path for file in files if file.kind == "image" for path in file.paths]
    raster_maxima = list(_read_raster_maxima(files, manifest.bands, file_bands))
    raster_depths = [next(depth for depth in BIT_DEPTHS if maximum < 2**depth) for maximum in raster_maxima]
    detected = max([detect_bit_depth(image_paths) or 0, *raster_depths])
    if not detected:
        return previous
    trained = manifest.bit_depth
    if detected < 16 and previous is None and _may_have_truncated_training_images(manifest):
        raise WeedbenchError(
            f"the 16-bit files use {detected} bits, but {manifest.run} was trained by a release that kept only the "
            f"high byte. Pass --bit-depth 16 if it was trained on such files, and --bit-depth {detected} otherwise"
        )
    # Detection rounds up to an even depth, but a dataset may declare an odd one.
    candidates = [depth for depth in (previous, trained) if depth and max(raster_maxima, default=0) < 2**depth]
    bit_depth = next((depth for depth in candidates if _fit_bit_depth(image_paths, depth, detected)), detected)
    if trained and bit_depth > trained:
        logger.warning("reading 16-bit files at %d bits, although the run's dataset had %d", bit_depth, trained)
    else:
        logger.info("reading 16-bit files at %d bits", bit_depth)
    return bit_depth


def _read_raster_maxima(
    files: Sequence[InputFile], bands: Sequence[str], file_bands: Sequence[str] | None
) -> Iterator[int]:
    for file in (file for file in files if file.kind == "raster"):
        with suppress(WeedbenchError):  # reported when the raster is predicted
            require_geo()
            from weedbench.deployment.raster.reader import open_raster

            with open_raster(file.source, bands, file_bands) as raster:
                if (maximum := raster.read_16_bit_maximum()) is not None:
                    yield maximum


def _may_have_truncated_training_images(manifest: BundleManifest) -> bool:
    provenance = manifest.provenance
    is_trained = any(network.training for network in provenance.networks.values())
    return is_trained and provenance.versions.get("weedbench", "").startswith(("0.1.", "0.2."))


def _fit_bit_depth(paths: Sequence[Path], bit_depth: int, detected: int) -> bool:
    if bit_depth != detected - 1:
        return bit_depth >= detected
    for path in paths:
        with suppress(InvalidFileError):  # reported when the image is read
            if (read_16_bit_maximum(path) or 0) >= 2**bit_depth:
                return False
    return True
