"""The published checkpoints of the reference segmenters. They are in the source repository, but not in the wheel."""

from pathlib import Path

from weedbench.errors import InvalidFileError, WeedbenchError
from weedbench.plugins.config import ComponentConfig, resolve_component
from weedbench.results.benchmark import BenchmarkDataset
from weedbench.task_specs import SEGMENTATION
from weedbench.utils.hashing import hash_file

DIRECTORY_NAME = "weights"
CHECKOUT_DIRECTORY = Path(__file__).parents[2]  # the repository's root, in an editable installation


def resolve_reference(dataset: BenchmarkDataset, directory: Path | None) -> ComponentConfig:
    path = find_reference_weights(dataset, directory)
    return resolve_component(SEGMENTATION.kind, dataset.reference.segmenter, weights=path)


def find_reference_weights(dataset: BenchmarkDataset, directory: Path | None) -> Path:
    """Return the verified checkpoint in `directory`, or else in `weights` of the working directory or the checkout."""
    reference = dataset.reference
    if not reference.sha256:
        raise WeedbenchError(
            f"the deblurring track has no published reference segmenter for {dataset.name!r} (its reference.sha256 is "
            "empty); add --seg NAME to enter the pipeline track"
        )
    directories = [directory] if directory else [Path(DIRECTORY_NAME), CHECKOUT_DIRECTORY / DIRECTORY_NAME]
    paths = [directory / reference.file for directory in directories]
    if verified_path := next((path for path in paths if path.is_file() and hash_file(path) == reference.sha256), None):
        return verified_path
    if existing_path := next((path for path in paths if path.is_file()), None):
        raise InvalidFileError(existing_path, f"its SHA-256 is not {reference.sha256}; restore it from the repository")
    raise InvalidFileError(
        paths[0],
        f"no such file. The reference segmenters are in the directory `{DIRECTORY_NAME}` of weedbench's source "
        "repository, not in the installed package; pass that directory as --weights DIR",
    )
