"""Prediction of a video. While one frame is computed, the next is decoded and the previous one is encoded."""

import logging
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np

from weedbench.data.band_files import match_bands
from weedbench.deployment.concurrency import predict_in_order, prefetch_items
from weedbench.deployment.frame_table import FrameTable
from weedbench.deployment.job import PredictJob
from weedbench.deployment.pipeline import Pipeline
from weedbench.deployment.prediction import Prediction
from weedbench.deployment.video_reader import Frame, inspect_video, read_frames
from weedbench.deployment.video_writer import VideoWriter, open_video_writer
from weedbench.errors import InvalidFileError, WeedbenchError
from weedbench.utils.band_names import RGB_BANDS
from weedbench.utils.progress import track_progress

logger = logging.getLogger(__name__)


def predict_video(pipeline: Pipeline, path: Path, job: PredictJob, work_directory: Path) -> dict[str, Any]:
    """Write frames.csv and overlays.mp4 to `work_directory`/outputs. Return the video's columns in predictions.csv."""
    start_time = time.perf_counter()
    video = inspect_video(path)
    band_indices = match_bands(path, pipeline.bands, len(RGB_BANDS), RGB_BANDS, job.file_bands)
    channels = slice(None) if pipeline.bands == RGB_BANDS else band_indices
    frame_count = -(-video.frame_count // job.frame_stride)
    overlay_path = work_directory / "outputs" / "overlays.mp4"

    def predict_frame(pipeline: Pipeline, frame: Frame) -> tuple[Frame, Prediction | str]:
        try:
            return frame, pipeline(frame.pixels[..., channels], gsd_mm=job.gsd_mm)
        except WeedbenchError as error:  # such as a restoration artifact
            return frame, str(error)

    with ExitStack() as stack:  # the threads stop before the files close
        table = FrameTable(stack.enter_context(overlay_path.with_name("frames.csv").open("wb")))
        overlays = stack.enter_context(open_video_writer(overlay_path, video.frame_rate / job.frame_stride))
        frames = stack.enter_context(closing(read_frames(path, job.frame_stride)))
        reader = stack.enter_context(ThreadPoolExecutor(1))
        writer = stack.enter_context(ThreadPoolExecutor(1))
        pending_write: Future[None] = writer.submit(lambda: None)
        results = predict_in_order(pipeline, predict_frame, prefetch_items(frames, reader))
        for frame, result in track_progress(stack.enter_context(closing(results)), path.name, frame_count):
            pending_write.result()
            pending_write = writer.submit(_write_outputs, frame, result, table, overlays)
        pending_write.result()

    if table.failed_count == table.frame_count:
        raise InvalidFileError(path, f"every frame failed: {table.first_error}")
    if table.failed_count:
        logger.warning("%s: %d of %d frames failed: %s", path, table.failed_count, table.frame_count, table.first_error)
    frames_per_second = table.frame_count / (time.perf_counter() - start_time)
    height, width = frame.pixels.shape[:2]
    return {
        **table.summarize_frames(),
        "width": width,
        "height": height,
        "frames": table.frame_count,
        "failed_frames": table.failed_count,
        "frames_per_second": round(frames_per_second, 2),
    }


def _write_outputs(frame: Frame, result: Prediction | str, table: FrameTable, overlays: VideoWriter) -> None:
    """Write a frame's prediction, or else its error message and the unchanged frame."""
    if isinstance(result, str):
        table.add_failure(frame.index, frame.time_s, result)
        overlays.write_frame(frame.pixels, frame.time_s)
    else:
        table.add_frame(frame.index, frame.time_s, result.summary)
        overlays.write_frame(np.asarray(result.overlay()), frame.time_s)
