"""`--save-predictions`: the images and predictions that a row scored, named after the dataset's images."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from PIL import Image

from weedbench.data.band_files import get_image_suffix, write_image
from weedbench.data.file_discovery import PREDICT_OUTPUT_SUFFIXES
from weedbench.data.mask_classes import create_class_chunk
from weedbench.data.sample import Deferred, Sample
from weedbench.errors import InvalidFileError
from weedbench.experiment.context import ExperimentContext
from weedbench.experiment.stages.prediction import PredictStage
from weedbench.experiment.stages.views import RestoreStage, View
from weedbench.experiment.trial import Trial
from weedbench.metrics.detection import CONFIDENCE_THRESHOLD
from weedbench.results.formatting import format_csv
from weedbench.utils.files import write_atomically
from weedbench.utils.progress import track_progress

logger = logging.getLogger(__name__)

TABLE_FILENAME = "predictions.csv"


def check_predictions_directory(directory: Path, context: ExperimentContext) -> None:
    """Raise if `directory` is a file, or lies in the dataset, whose next run would read the predictions as data."""
    if directory.exists() and not directory.is_dir():
        raise InvalidFileError(directory, "not a directory; pass another --save-predictions")
    if (root := _find_dataset_root(context)) and directory.is_relative_to(root.resolve()):
        raise InvalidFileError(directory, f"lies in the dataset directory {root}; pass another --save-predictions")


def _find_dataset_root(context: ExperimentContext) -> Path | None:
    """Return the directory that was given for the dataset, or else the one that holds all of its files."""
    if (root := context.dataset_config.options.get("root")) and Path(root).is_dir():
        return Path(root)
    sources = (source for sample in context.dataset.entries for source in (sample.image_source, sample.mask_source))
    parents = {source.file.absolute().parent for source in sources if isinstance(source, Deferred) and source.file}
    return Path(os.path.commonpath(parents)) if parents else None


def save_predictions(trial: Trial, directory: Path) -> None:
    """Write the outputs of the computed `trial.output_stages` into `directory`."""
    rows = []
    for fold in trial.list_folds():
        for view in fold.test_views:
            if isinstance(view.stage, RestoreStage):
                _save_images(view.stage.source, directory)
            _save_images(view, directory)
            if predictions := fold.create_predict_stage(view):
                rows += _save_outputs(predictions, directory, f"-{view.name}" if len(fold.test_views) > 1 else "")
    if rows:
        with _create_file(directory / TABLE_FILENAME) as path:
            path.write_bytes(format_csv(sorted(rows, key=lambda row: (row["view"], row["image"]))).encode())
    if directory.exists():
        logger.info("Predictions of %s: %s", trial.title, directory)


def _save_images(view: View, directory: Path) -> None:
    if view.name == "sharp":
        return
    bands = view.context.dataset.bands
    for sample in track_progress(view.load_samples(), f"save {view.name} images"):
        with _create_file(_get_output_path(directory / view.name, sample, get_image_suffix(bands))) as path:
            write_image(path, sample.image, bands)


def _save_outputs(predictions: PredictStage, directory: Path, view_suffix: str) -> list[dict[str, Any]]:
    """Write the files that `predict` writes for the task, and return the rows of the table."""
    task = predictions.model.task
    classes = predictions.context.dataset.classes
    rows = []
    for sample in track_progress(predictions.view.load_samples(), "save predictions"):
        image = sample.image
        prediction = predictions.load_prediction(sample)
        outputs = task.unpack_prediction(image, prediction, min_score=0)  # average precision counts every detection
        for name, content in task.get_output_files(outputs, classes).items():
            suffix = PREDICT_OUTPUT_SUFFIXES.get(name, "txt" if isinstance(content, str) else "png")
            with _create_file(_get_output_path(directory / (name + view_suffix), sample, f".{suffix}")) as path:
                if isinstance(content, str):
                    path.write_bytes(content.encode())
                else:
                    assert isinstance(content, Image.Image)  # only a deblurrer returns an array
                    content.save(path, "PNG", compress_level=1, pnginfo=create_class_chunk(classes))
        summary = task.summarize_outputs(task.unpack_prediction(image, prediction, CONFIDENCE_THRESHOLD), classes)
        rows.append({"image": sample.id, "view": predictions.view.name, **summary})
    return rows


def _get_output_path(directory: Path, sample: Sample, suffix: str) -> Path:
    """Return the path that mirrors the sample's id. It is below `directory`, also if the id is an absolute path."""
    parts = PurePosixPath(sample.id.replace("\\", "/") + suffix).parts
    return directory.joinpath(*(part.replace(":", "_") for part in parts if part.strip("./")))


@contextmanager
def _create_file(path: Path) -> Iterator[Path]:
    """Yield a temporary path that becomes `path`. An existing `path` is kept, and must have the same content."""
    if not os.path.lexists(path):
        with write_atomically(path) as temporary_path:
            yield temporary_path
        return
    with TemporaryDirectory() as directory:
        yield (temporary_path := Path(directory, path.name))
        if not (path.is_file() and path.read_bytes() == temporary_path.read_bytes()):
            raise InvalidFileError(path, "exists with other content; move it, or pass another --save-predictions")
