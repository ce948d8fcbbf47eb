"""Readers of predicted masks and of restored images."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from weedbench.data.band_files import ImageFiles, group_band_files, read_bands
from weedbench.data.classes import match_class_names
from weedbench.data.dataset import Dataset
from weedbench.data.mask_classes import read_mask_classes
from weedbench.data.masks import read_mask, read_mask_runs
from weedbench.data.sample import IGNORE, Pixels
from weedbench.errors import InvalidFileError, WeedbenchError, create_unknown_name_error
from weedbench.evaluation.inputs import ScoringInputs
from weedbench.evaluation.matching import format_unknown_class, match_files
from weedbench.metrics.base import Statistics
from weedbench.utils.progress import track_progress

ValueMap = Mapping[Any, int]  # class index by pixel value


def compute_mask_statistics(inputs: ScoringInputs) -> list[Statistics]:
    """Read the masks in every candidate encoding. The encodings that fit all masks must give equal statistics.

    A mask that names its classes, as those of `predict` do, is read by those names in every encoding.
    """
    files = match_files(inputs.samples, inputs.files, inputs.path)
    classes = inputs.dataset.classes
    value_maps = _build_value_maps(inputs.dataset, inputs.encoding)
    roles = inputs.dataset.get_class_roles()
    statistics: dict[str, list[Statistics]] = {encoding: [] for encoding in value_maps}
    for sample in track_progress(inputs.samples, "score the masks"):
        true_mask = sample.mask
        if true_mask is None:
            raise WeedbenchError(f"{sample.id} has no mask to score against")
        named_value_map = _match_named_classes(files[sample.id], inputs, roles)
        if named_value_map:
            mask = _read_predicted_mask(files[sample.id], named_value_map, true_mask)
            image_statistics = inputs.compute_statistics(sample, mask)
            for encoding_statistics in statistics.values():
                encoding_statistics.append(image_statistics)
            continue
        errors = []
        for encoding in list(statistics):
            try:
                mask = _read_predicted_mask(files[sample.id], value_maps[encoding], true_mask)
            except InvalidFileError as error:
                errors.append(error)
                del statistics[encoding]
            else:
                statistics[encoding].append(inputs.compute_statistics(sample, mask))
        if not statistics:
            raise errors[0]  # from the encoding that fitted the most masks, which is the most likely one
    first_statistics, *other_statistics = statistics.values()
    if any(other != first_statistics for other in other_statistics):
        class_order = ", ".join(f"{index} {name}" for index, name in enumerate(classes))
        raise WeedbenchError(
            f"the masks are valid both as the dataset's label values and as class indices ({class_order}), with "
            "different scores; pass --encoding labels or --encoding indices"
        )
    return first_statistics


def compute_restored_statistics(inputs: ScoringInputs) -> list[Statistics]:
    """Compare each restored image with its sharp image."""
    dataset = inputs.dataset
    images = group_band_files(inputs.files, dataset.bands)
    files = match_files(inputs.samples, list(images), inputs.path)
    statistics = []
    for sample in track_progress(inputs.samples, "score the images"):
        sharp = sample.image
        restored = _read_restored_image(images[files[sample.id]], dataset)
        _validate_size(restored, sharp, files[sample.id])
        statistics.append(inputs.compute_statistics(sample, restored))
    return statistics


def _read_restored_image(files: ImageFiles, dataset: Dataset) -> Pixels:
    """Read a file with all bands of the dataset's own files, or else one with only the selected bands."""
    try:
        return read_bands(files, dataset.bands, dataset.bit_depth, dataset.file_bands)
    except InvalidFileError:
        if dataset.file_bands is None:
            raise
        return read_bands(files, dataset.bands, dataset.bit_depth)


def _build_value_maps(dataset: Dataset, encoding: str | None) -> dict[str, ValueMap]:
    """Return the value map of `encoding`, or of every encoding that the dataset allows if it is None."""
    value_maps: dict[str, ValueMap] = {
        "labels": {value: index for value, index in dataset.label_values.items() if not isinstance(value, str)},
        "indices": {index: index for index in range(len(dataset.classes))},
    }
    if encoding is not None and encoding not in value_maps:
        raise create_unknown_name_error("encoding", encoding, value_maps)
    candidates = {name: value_map for name, value_map in value_maps.items() if value_map and encoding in (None, name)}
    if not candidates:
        raise WeedbenchError(f"the dataset {dataset.name!r} has no label values; pass --encoding indices")
    if candidates.get("labels") == candidates.get("indices"):
        del candidates["indices"]
    return candidates


def _match_named_classes(path: Path, inputs: ScoringInputs, roles: list[str]) -> ValueMap | None:
    """Return the value map of a mask that names its classes. `inputs.encoding` applies only if the names differ."""
    names = read_mask_classes(path)
    if names is None:
        return None
    indices = match_class_names(names, inputs.dataset.classes, roles)
    if None in indices:
        if inputs.encoding:
            return None
        for value in read_mask_runs(path, as_colors=False).values:
            if isinstance(value, int) and value < len(names) and indices[value] is None:
                cause = format_unknown_class(names[value], inputs.dataset.classes)
                raise InvalidFileError(path, f"{cause}, or pass --encoding indices to match {names} by position")
    return {value: index for value, index in enumerate(indices) if index is not None}


def _read_predicted_mask(path: Path, value_map: ValueMap, true_mask: Pixels) -> Pixels:
    mask = read_mask(path, value_map)
    _validate_size(mask, true_mask, path)
    if ((mask == IGNORE) & (true_mask != IGNORE)).any():
        raise InvalidFileError(path, "it has the ignore value at a pixel that the ground truth labels")
    return mask


def _validate_size(actual: Pixels, expected: Pixels, path: Path) -> None:
    if actual.shape != expected.shape:
        actual_size = f"{actual.shape[1]}x{actual.shape[0]}"
        expected_size = f"{expected.shape[1]}x{expected.shape[0]}"
        raise InvalidFileError(path, f"size mismatch: {actual_size}, but the ground truth is {expected_size}")
