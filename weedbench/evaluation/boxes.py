"""Readers of predicted boxes: YOLO text files with scores, one COCO results file, or the CSV files of `predict`."""

import csv
import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import NamedTuple

import msgspec

from weedbench.data.annotations import parse_yolo_file
from weedbench.data.classes import match_class_names
from weedbench.data.sample import IGNORE, Sample
from weedbench.errors import InvalidFileError, WeedbenchError
from weedbench.evaluation.class_numbering import Locations, select_class_numbering
from weedbench.evaluation.inputs import ScoringInputs
from weedbench.evaluation.matching import format_unknown_class, get_match_key, match_files
from weedbench.metrics.base import Statistics

TABLE_COLUMNS = ("class", "score", "x1", "y1", "x2", "y2")


class Detection(NamedTuple):
    box: list[float]  # x1, y1, x2, y2 in pixels
    label: int  # the file's class id, until it is replaced by the class index
    score: float


class CocoResult(msgspec.Struct):
    """One element of a COCO results file.

    Attributes:
        image_id: The image's id in the dataset's COCO file, or its file name.
        category_id: The class id.
        bbox: The left, top, width and height in pixels.
        score: The confidence.
    """

    image_id: int | str
    category_id: int
    bbox: tuple[float, float, float, float]
    score: float


def compute_box_statistics(inputs: ScoringInputs) -> list[Statistics]:
    """Compare each image's detections with its boxes. An image that no file mentions has no detections."""
    detections_by_id = _read_detections(inputs)
    statistics = []
    for sample in inputs.samples:
        if sample.boxes is None or sample.labels is None:
            raise WeedbenchError(f"{sample.id} has no boxes to score against")
        detections = [detection for detection in detections_by_id.get(sample.id, []) if detection.label != IGNORE]
        prediction = {
            "boxes": [detection.box for detection in detections],
            "labels": [detection.label for detection in detections],
            "scores": [detection.score for detection in detections],
        }
        statistics.append(inputs.compute_statistics(sample, prediction))
    return statistics


def is_box_table(path: Path) -> bool:
    """Return whether a CSV file has the columns of the box files that `predict` writes."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return set(TABLE_COLUMNS) <= {name.strip('"\n') for name in file.readline().split(",")}


def _read_detections(inputs: ScoringInputs) -> dict[str, list[Detection]]:
    """Read the detections by sample id, with class indices as their labels."""
    if tables := [file for file in inputs.files if file.suffix.lower() == ".csv"]:
        roles = inputs.dataset.get_class_roles()
        files = match_files(inputs.samples, tables, inputs.path)
        return {sample_id: _read_table(path, inputs.dataset.classes, roles) for sample_id, path in files.items()}
    locations: Locations = {}
    is_coco = any(file.suffix.lower() == ".json" for file in inputs.files)
    if is_coco:
        if len(inputs.files) > 1:
            cause = "contains a JSON file among other prediction files; pass the one file to score as --predictions"
            raise InvalidFileError(inputs.path, cause)
        detections = _read_coco_file(inputs.files[0], inputs.samples, locations)
    else:
        files = match_files(inputs.samples, inputs.files, inputs.path, require_all=False)
        samples = [sample for sample in inputs.samples if sample.id in files]
        detections = {sample.id: _read_yolo_file(files[sample.id], sample, locations) for sample in samples}
    class_indices = select_class_numbering(inputs, locations, is_coco)
    return {
        sample_id: [detection._replace(label=class_indices[detection.label]) for detection in sample_detections]
        for sample_id, sample_detections in detections.items()
    }


def _create_detection(box: list[float], label: int, score: float) -> Detection:
    left, top, right, bottom = box
    if not (all(map(math.isfinite, box)) and right >= left and bottom >= top and 0 <= score <= 1):
        raise ValueError("expected a finite box with a non-negative width and height, and a score from 0 to 1")
    return Detection(box, label, score)


def _read_table(path: Path, classes: Sequence[str], roles: Sequence[str]) -> list[Detection]:
    detections = []
    with path.open(encoding="utf-8-sig", newline="") as file:
        reader = csv.DictReader(file, restval="")
        try:
            for row in reader:
                name = row["class"]
                # `predict` puts an apostrophe before a name that a spreadsheet would take for a formula.
                (index,) = match_class_names([name if name in classes else name.removeprefix("'")], classes, roles)
                if index is None:
                    raise ValueError(format_unknown_class(name, classes))
                score, *box = (float(row[column]) for column in TABLE_COLUMNS[1:])
                detections.append(_create_detection(box, index, score))
        except (ValueError, csv.Error) as error:
            raise InvalidFileError(path, str(error), reader.line_num) from error
    return detections


def _read_yolo_file(path: Path, sample: Sample, locations: Locations) -> list[Detection]:
    """Read one image's detections, and add their class ids to `locations`."""
    objects, problems = parse_yolo_file(path, has_scores=True)
    if problems:
        raise InvalidFileError(path, problems[0].cause, problems[0].line)
    width, height = sample.size or sample.image.shape[1::-1]
    detections = []
    for yolo_object in objects:
        assert yolo_object.score is not None
        left, top, right, bottom = yolo_object.box
        box = [left * width, top * height, right * width, bottom * height]
        try:
            detections.append(_create_detection(box, yolo_object.class_id, yolo_object.score))
        except ValueError as error:
            raise InvalidFileError(path, str(error), yolo_object.line_number) from error
        locations.setdefault(yolo_object.class_id, (path, yolo_object.line_number))
    return detections


def _read_coco_file(path: Path, samples: Sequence[Sample], locations: Locations) -> dict[str, list[Detection]]:
    """Read the detections by sample id, and add their class ids to `locations`."""
    sample_ids = _index_sample_ids(samples, path)
    detections: dict[str, list[Detection]] = {}
    try:
        # Lax conversion accepts ids that were written as floats, and coordinates that were written as strings.
        for result in msgspec.convert(json.loads(path.read_bytes()), list[CocoResult], strict=False):
            left, top, width, height = result.bbox
            detection = _create_detection([left, top, left + width, top + height], result.category_id, result.score)
            detections.setdefault(_find_sample_id(result.image_id, sample_ids), []).append(detection)
            locations.setdefault(result.category_id, (path, None))
    except msgspec.ValidationError as error:
        cause = f"expected a list of objects with image_id, category_id, bbox and score ({error})"
        raise InvalidFileError(path, cause) from error
    except (ValueError, RecursionError) as error:
        raise InvalidFileError(path, str(error)) from error
    return detections


def _index_sample_ids(samples: Sequence[Sample], path: Path) -> dict[int | str, str]:
    """Map each sample's match key, and its COCO image id if it has one, to its sample id."""
    sample_ids: dict[int | str, str] = {get_match_key(PurePosixPath(sample.id).name): sample.id for sample in samples}
    coco_ids = [sample.coco_image_id for sample in samples if sample.coco_image_id is not None]
    if len(set(coco_ids)) < len(coco_ids):
        raise InvalidFileError(path, "the splits of this dataset reuse image ids; select one with --split")
    return sample_ids | {sample.coco_image_id: sample.id for sample in samples if sample.coco_image_id is not None}


def _find_sample_id(image_id: int | str, sample_ids: Mapping[int | str, str]) -> str:
    """Interpret `image_id` as a COCO image id, a stem or a file path, in that order."""
    for key in (image_id, get_match_key(str(image_id)), get_match_key(PureWindowsPath(str(image_id)).stem)):
        if key in sample_ids:
            return sample_ids[key]
    raise ValueError(f"the image_id {image_id!r} is not among the images being scored")
