"""Prediction of one raster. While a window is computed, another thread writes the previous one and reads the next."""

import logging
import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

from weedbench.backends.torch.allocator import limit_resident_memory
from weedbench.data.band_files import ImageFiles
from weedbench.data.sample import Pixels
from weedbench.deployment.concurrency import predict_in_order, prefetch_items
from weedbench.deployment.geolocation import Position
from weedbench.deployment.job import PredictJob, SpraySettings
from weedbench.deployment.pipeline import Pipeline
from weedbench.deployment.prediction import Prediction
from weedbench.deployment.raster.filling import BoolArray
from weedbench.deployment.raster.prescription import create_spray_grid
from weedbench.deployment.raster.reader import MAX_RASTER_PIXELS, MAX_STRIP_CACHE_BYTES, Raster, open_raster
from weedbench.deployment.raster.windows import MAX_BLOCK_SIZE, TILE_SIZE, AxisLayout, Window, create_axis_layout
from weedbench.deployment.raster.writer import RasterWriter
from weedbench.deployment.resampling import PixelSize, Scale
from weedbench.errors import InvalidFileError, WeedbenchError
from weedbench.utils.progress import open_progress_bar

logger = logging.getLogger(__name__)

MAX_RESIDENT_BYTES = 1400 * 2**20

WindowRead = tuple[Window, Pixels | None, BoolArray]


def predict_raster(
    pipeline: Pipeline, files: ImageFiles, job: PredictJob, spray: SpraySettings | None, work_directory: Path
) -> dict[str, Any]:
    """Write the outputs to `work_directory / "outputs"`, and return the raster's columns in predictions.csv."""
    with open_raster(files, pipeline.bands, job.file_bands) as raster:
        if spray:  # rejects an invalid cell size before the prediction
            create_spray_grid(raster, spray)
        return _predict_open_raster(pipeline, raster, job, work_directory)


def _predict_open_raster(pipeline: Pipeline, raster: Raster, job: PredictJob, work_directory: Path) -> dict[str, Any]:
    georeference = raster.georeference
    gsd_mm = job.gsd_mm or (1000 * georeference.pixel_size[0], 1000 * georeference.pixel_size[1])
    longitude, latitude = georeference.convert_to_wgs84([raster.width / 2, raster.height / 2]).tolist()
    scale = pipeline.scaler.compute_scale(gsd_mm)
    layouts = _create_layouts(pipeline, raster, scale)
    pipeline.scaler.log_scale(raster.path.name, gsd_mm)
    with raster.limit_cache(layouts[0].max_window_size), limit_resident_memory(MAX_RESIDENT_BYTES):
        writer = RasterWriter(raster, pipeline, layouts, job.probabilities, work_directory)
        try:
            _predict_windows(pipeline, raster, writer, gsd_mm, job)
        finally:
            writer.flush_files()
        columns = writer.write_outputs(work_directory / "outputs")
    position = Position(round(latitude, 8), round(longitude, 8))._asdict()
    return columns | position | {"width": raster.width, "height": raster.height} | pipeline.scaler.build_columns(gsd_mm)


def _create_layouts(pipeline: Pipeline, raster: Raster, scale: Scale) -> tuple[AxisLayout, AxisLayout]:
    """Lay out the rows and the columns. Rows of a wide file in strips get lower blocks, to fit GDAL's cache."""
    if raster.height * raster.width * math.prod(scale) > MAX_RASTER_PIXELS:
        cause = f"after resampling, it exceeds the limit of {MAX_RASTER_PIXELS // 10**9} gigapixels"
        raise InvalidFileError(raster.path, cause)
    geometry = pipeline.input_geometry
    network_count = len(pipeline.tasks)
    rows, columns = (create_axis_layout(factor, geometry.scale, network_count, MAX_BLOCK_SIZE) for factor in scale)
    while rows.max_window_size * raster.strip_row_bytes > MAX_STRIP_CACHE_BYTES and rows.block_size > TILE_SIZE:
        rows = create_axis_layout(scale[0], geometry.scale, network_count, rows.block_size - TILE_SIZE)
    if geometry.resize and len(rows.split_axis(raster.height)) * len(columns.split_axis(raster.width)) > 1:
        cause = f"the model resizes a whole image to {geometry.resize} pixels, so it cannot predict by windows"
        raise InvalidFileError(raster.path, f"{cause}; train it with scale= instead of resize=")
    return rows, columns


def _predict_windows(
    pipeline: Pipeline, raster: Raster, writer: RasterWriter, gsd_mm: PixelSize, job: PredictJob
) -> None:
    total = len(writer.windows)
    windows = writer.windows[writer.completed_count :]
    if writer.completed_count:
        logger.info("%s: resuming after window %d of %d", raster.path.name, writer.completed_count, total)
    if not windows:
        return

    def predict_window(pipeline: Pipeline, read: WindowRead) -> tuple[Window, Prediction | None, BoolArray]:
        window, pixels, has_data = read
        return window, None if pixels is None else _predict_window(pipeline, window, pixels, gsd_mm, job), has_data

    # One thread makes every call to GDAL, whose block cache is shared between the input and the outputs.
    with ThreadPoolExecutor(1) as executor, open_progress_bar(raster.path.name, total, total - len(windows)) as advance:
        reads = prefetch_items((_read_window(raster, window, job.bit_depth) for window in windows), executor)
        pending_write = executor.submit(lambda: None)
        try:
            with closing(predict_in_order(pipeline, predict_window, reads)) as results:
                for result in results:
                    pending_write.result()
                    pending_write = executor.submit(writer.write_window, *result)
                    del result  # lets its arrays be freed once they are written
                    advance("")
        except KeyboardInterrupt:
            pending_write.result()
            executor.submit(writer.save_checkpoint).result()
            raise
        pending_write.result()


def _read_window(raster: Raster, window: Window, bit_depth: int | None) -> WindowRead:
    """Return the window, its pixels or None if no output depends on them, and whether each has data."""
    values, has_data = raster.read_region(window.region)
    if values is None or not has_data[window.to_local(window.block_with_tails)].any():
        return window, None, has_data
    return window, raster.convert_to_pixels(values, has_data, bit_depth), has_data


def _predict_window(
    pipeline: Pipeline, window: Window, pixels: Pixels, gsd_mm: PixelSize, job: PredictJob
) -> Prediction:
    try:
        if "probabilities" in pipeline.output_names:
            return pipeline(pixels, gsd_mm=gsd_mm, probabilities=job.probabilities or "coarse")
        return pipeline(pixels, gsd_mm=gsd_mm)
    except WeedbenchError as error:
        raise WeedbenchError(f"in the window from x={window.columns.start}, y={window.rows.start}: {error}") from error
