"""Applying a run's pipeline to new images, and exporting it."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from weedbench.api.results import DEFAULT_RECORDS
from weedbench.cache.store import get_cache_directory
from weedbench.deployment.bundle import open_bundle
from weedbench.deployment.input_files import build_input_files, find_input_paths
from weedbench.deployment.job import PredictJob, SpraySettings
from weedbench.errors import RowsFailed, WeedbenchError, truncate_list
from weedbench.metrics.detection import CONFIDENCE_THRESHOLD
from weedbench.results.store import ResultStore
from weedbench.utils.band_names import parse_band_names
from weedbench.utils.files import slugify

if TYPE_CHECKING:
    import pandas as pd

    from weedbench.deployment.components import ComponentLoader
    from weedbench.deployment.pipeline import Pipeline

logger = logging.getLogger(__name__)


def load(
    run: str | Path,
    *,
    min_score: float = CONFIDENCE_THRESHOLD,
    plugin: str | Sequence[str] = (),
    hardware: str | Path = "auto",
    precision: str = "auto",
    records: str | Path = DEFAULT_RECORDS,
    cache: str | Path | None = None,
) -> "Pipeline":
    """Load the pipeline of a run or a bundle, to call on arrays.

    Args:
        run: A run id or a unique prefix of one, or a directory that `export` wrote.
        min_score: The minimum score of a returned detection.
        plugin: The "FILE.py:builder" of each single-file plugin that has moved or changed since the run.
        hardware: A hardware profile's name or file. If it and `precision` are "auto", an int8 run stays int8, and a
            bundle whose plugin is missing or has changed runs on ONNX Runtime.
        precision: "float32", "bfloat16", "float16", "int8" or "auto".
        records: The result directory that contains the run's record and weights. A bundle does not need it.
        cache: The cache directory, which has the paths of single-file plugins and the weights of release 0.2.0.

    Returns:
        A callable that takes an image and returns a `Prediction`.

    Raises:
        WeedbenchError: The run, its weights or a component's code cannot be found, that code has changed since the
            run, or the bundle is invalid.
    """
    loader = _create_loader(run, plugin, records, cache)

    from weedbench.deployment.pipeline import Pipeline, select_hardware

    return Pipeline(loader, select_hardware(loader, hardware, precision), min_score)


def predict(
    run: str | Path,
    images: str | Path | Sequence[str | Path],
    *,
    out: str | Path,
    min_score: float = CONFIDENCE_THRESHOLD,
    probabilities: bool = False,
    gsd_mm: float | None = None,
    spray_cell_size: float | None = None,
    spray_threshold: float = 0,
    spray_margin: float = 0,
    frame_stride: int = 1,
    bit_depth: int | None = None,
    file_bands: str | Sequence[str] | None = None,
    plugin: str | Sequence[str] = (),
    hardware: str | Path = "auto",
    precision: str = "auto",
    records: str | Path = DEFAULT_RECORDS,
    cache: str | Path | None = None,
) -> "pd.DataFrame":
    """Apply the pipeline of a run or a bundle to images, GeoTIFF rasters and videos, and write its outputs.

    A repeated call computes only the inputs that are new, have changed, failed or lack an output, and continues an
    interrupted raster.

    Args:
        run: A run id or a unique prefix of one, or a directory that `export` wrote.
        images: One or more files, or directories that are searched recursively.
        out: The output directory. It belongs to one run, code and input directory, and to one value of every setting
            but `hardware` and those of the prescription map.
        min_score: The minimum score of a detection that is written and counted.
        probabilities: Whether to write a segmenter's probability of each class.
        gsd_mm: The millimetres per pixel of the inputs, which are resampled to those of the training images. By
            default, a raster's come from its georeference, and other inputs are not resampled.
        spray_cell_size: The edge length of a cell in metres. If set, each raster gets a prescription map.
        spray_threshold: A cell is sprayed if weeds cover more than this fraction of it.
        spray_margin: So is every cell that is closer than this to such a cell, in metres.
        frame_stride: The interval between the predicted frames of a video.
        bit_depth: The number of bits that 16-bit files use. By default, the run's, or else it is detected.
        file_bands: The names of all bands of a multi-band file that does not name them itself, in order. By default,
            those of the dataset's files.
        plugin: The "FILE.py:builder" of each single-file plugin that has moved or changed since the run.
        hardware: A hardware profile's name or file, as in `load`.
        precision: "float32", "bfloat16", "float16", "int8" or "auto".
        records: The result directory that contains the run's record and weights. A bundle does not need it.
        cache: The cache directory, which has the paths of single-file plugins and the weights of release 0.2.0.

    Returns:
        The table in predictions.csv: one row for each input that any call has completed in `out`. Its
        `attrs["network_kinds"]` lists the kinds of the pipeline's networks, such as "segmenter".

    Raises:
        RowsFailed: Some inputs failed. It is raised after the others are complete, and its `table` has each `error`.
        WeedbenchError: There are no inputs, a setting is invalid, the pipeline cannot be loaded, or `out` is in use or
            contains the inputs, another job's outputs or files that would be overwritten.
    """
    inputs = [images] if isinstance(images, str | Path) else list(images)
    if not all(isinstance(path, str | Path) for path in inputs):
        raise WeedbenchError("predict takes files and directories; for an array, call weedbench.load(run)(array)")
    if bit_depth is not None and not 8 <= bit_depth <= 16:
        raise WeedbenchError(f"bit_depth must be from 8 to 16, got {bit_depth}")
    if gsd_mm is not None and not 0 < gsd_mm < math.inf:
        raise WeedbenchError(f"gsd_mm must be a positive number of millimetres per pixel, got {gsd_mm}")
    if not isinstance(frame_stride, int) or frame_stride < 1:
        raise WeedbenchError(f"frame_stride must be a positive integer, got {frame_stride}")
    if spray_cell_size is None and (spray_threshold or spray_margin):
        raise WeedbenchError("spray_threshold and spray_margin need spray_cell_size")
    spray = None
    if spray_cell_size is not None:
        spray = SpraySettings(float(spray_cell_size), float(spray_threshold), float(spray_margin))
    input_directory, paths = find_input_paths([Path(path).expanduser() for path in inputs])
    loader = _create_loader(run, plugin, records, cache)

    import pandas as pd

    from weedbench.deployment.batch import Batch
    from weedbench.deployment.input_bit_depth import select_bit_depth
    from weedbench.deployment.output_directory import OutputDirectory
    from weedbench.deployment.pipeline import Pipeline, find_changed_code, has_spatial_outputs, select_hardware

    manifest = loader.bundle.manifest
    files = build_input_files(input_directory, paths, manifest.bands, has_spatial_outputs(manifest))
    band_names = manifest.file_bands if file_bands is None else parse_band_names(file_bands)
    selected_hardware = select_hardware(loader, hardware, precision)
    output_directory = OutputDirectory(Path(out).expanduser())
    previous_job = output_directory.read_job()
    previous_bit_depth = previous_job.bit_depth if previous_job else None
    job = PredictJob(
        input_directory=str(input_directory.resolve()),
        run=manifest.run,
        precision=selected_hardware.precision,
        min_score=float(min_score),
        changed_code=find_changed_code(loader, selected_hardware),
        bit_depth=bit_depth or select_bit_depth(files, manifest, previous_bit_depth, band_names),
        file_bands=band_names,
        gsd_mm=None if gsd_mm is None else float(gsd_mm),
        trained_gsd_mm=manifest.gsd_mm,
        probabilities=bool(probabilities),
        frame_stride=frame_stride,
    )
    batch = Batch(files, manifest, job, spray, output_directory)
    batch.validate_settings()
    with output_directory.lock_for_job(job):
        try:
            checksums = batch.find_pending_files()
            logger.info(
                "%d of %d inputs to predict with %s, on %s in %s",
                len(checksums),
                len(files),
                loader.bundle.label,
                selected_hardware.fingerprint["name"],
                selected_hardware.precision,
            )
            if checksums:
                batch.predict_files(Pipeline(loader, selected_hardware, min_score), checksums)
            batch.write_prescriptions()
        finally:  # an interrupted call still lists the inputs that it completed
            table = pd.DataFrame(output_directory.write_tables(batch.errors))
    table.attrs["network_kinds"] = [step.kind for step in manifest.steps if step.is_network]
    if batch.errors:
        raise RowsFailed(_format_failures(batch.errors, len(files)), table)
    return table


def _format_failures(errors: dict[str, str], input_count: int) -> str:
    """Name the failed inputs. The cause is logged for each, unless there is a single input."""
    causes = [f"{name}: {cause}" if input_count == 1 else name for name, cause in errors.items()]
    return f"{len(errors)} of {input_count} images failed: {truncate_list(causes)}"


def export(
    run: str | Path,
    *,
    out: str | Path | None = None,
    onnx: bool = True,
    plugin: str | Sequence[str] = (),
    records: str | Path = DEFAULT_RECORDS,
    cache: str | Path | None = None,
) -> Path:
    """Write a run's pipeline as a bundle, which `load` and `predict` use without a cache, records or a download.

    A segmentation pipeline also gets pipeline.onnx, one model from a uint8 frame to a class mask.

    Args:
        run: A run id or a unique prefix of one, or the directory of another bundle.
        out: The bundle's directory, which must be absent or empty. By default, `bundles/RUN`.
        onnx: Whether to also write each network as an ONNX model. It needs the `onnx` extra.
        plugin: The "FILE.py:builder" of each single-file plugin that has moved or changed since the run.
        records: The result directory that contains the run's record and weights.
        cache: The cache directory, which has the paths of single-file plugins and the weights of release 0.2.0.

    Returns:
        The bundle's directory.

    Raises:
        WeedbenchError: The pipeline cannot be loaded, `out` is not empty, or a network cannot be exported to ONNX.
            No bundle is written.
    """
    loader = _create_loader(run, plugin, records, cache)

    from weedbench.deployment.export import write_bundle

    output_directory = Path(out).expanduser() if out else Path("bundles", slugify(loader.bundle.manifest.run))
    write_bundle(loader, output_directory, onnx)
    return output_directory


def _create_loader(
    run: str | Path, plugin: str | Sequence[str], records: str | Path, cache: str | Path | None
) -> "ComponentLoader":
    cache_directory = get_cache_directory(cache)
    bundle = open_bundle(run, ResultStore.from_path(records), cache_directory)

    from weedbench.deployment.components import ComponentLoader  # imports torch, so `run` is validated first

    return ComponentLoader(bundle, cache_directory, [plugin] if isinstance(plugin, str) else plugin)
