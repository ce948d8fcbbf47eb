"""Selection of the numbering in which predicted boxes give their classes."""

import logging
from pathlib import Path

from weedbench.data.dataset import Dataset
from weedbench.data.sample import IGNORE
from weedbench.errors import InvalidFileError, create_unknown_name_error, truncate_list
from weedbench.evaluation.inputs import ScoringInputs

logger = logging.getLogger(__name__)

Numbering = dict[int, int]  # class index by class id
Locations = dict[int, tuple[Path, int | None]]  # the file and line of each class id's first occurrence


def select_class_numbering(inputs: ScoringInputs, locations: Locations, is_coco: bool) -> Numbering:
    """Return the numbering that has every class id in `locations`. Raise if none does, or several that differ."""
    numberings = _build_numberings(inputs.dataset)
    if inputs.encoding is not None:
        if inputs.encoding not in numberings:
            raise create_unknown_name_error("encoding of boxes", inputs.encoding, numberings)
        numberings = {inputs.encoding: numberings[inputs.encoding]}
    candidates = {
        name: {class_id: numbering[class_id] for class_id in sorted(locations)}
        for name, numbering in numberings.items()
        if locations.keys() <= numbering.keys()
    }
    if not candidates:
        expected = next(iter(numberings.values()))
        class_id = next(class_id for class_id in locations if class_id not in expected)
        path, line = locations[class_id]
        cause = f"unknown class {class_id}; the class ids are {_format_numbering(expected, inputs.dataset)}"
        raise InvalidFileError(path, cause, line)

    # The formats settle two cases: COCO results refer to a COCO dataset's ids, and YOLO files count from 0.
    if is_coco and inputs.samples[0].coco_image_id is not None and "labels" in candidates:
        return candidates["labels"]
    if not is_coco and len(candidates) > 1:
        candidates.pop("from-1", None)

    name, numbering = next(iter(candidates.items()))
    if any(other != numbering for other in candidates.values()):
        choices = [
            f"--encoding {name} ({_format_numbering(numbering, inputs.dataset)})"
            for name, numbering in candidates.items()
        ]
        cause = f"its class ids could count from 0 or from 1, with different scores; pass {' or '.join(choices)}"
        raise InvalidFileError(inputs.path, cause)
    if name != "labels" and inputs.encoding is None:
        description = _format_numbering(numbering, inputs.dataset)
        logger.warning("%s: its class ids fit only --encoding %s, which is used: %s", inputs.path, name, description)
    return numbering


def _build_numberings(dataset: Dataset) -> dict[str, Numbering]:
    """Build the dataset's own numbering, and those that count its box classes in that order from 0 and from 1."""
    labels = {value: index for value, index in dataset.label_values.items() if isinstance(value, int)}
    labels = labels or {index: index for index in range(dataset.first_box_class, len(dataset.classes))}
    indices = [labels[value] for value in sorted(labels)]
    return {"labels": labels, "from-0": dict(enumerate(indices)), "from-1": dict(enumerate(indices, 1))}


def _format_numbering(numbering: Numbering, dataset: Dataset) -> str:
    names = dict(enumerate(dataset.classes)) | {IGNORE: "ignored"}
    return truncate_list([f"{class_id}={names[index]}" for class_id, index in numbering.items()])
