"""Discovery of prediction files, and their assignment to samples."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from weedbench.data.annotations import normalize_stem
from weedbench.data.file_discovery import PREDICT_OUTPUT_SUFFIXES, PREDICT_STATE_DIRECTORY, files_in
from weedbench.data.sample import Sample
from weedbench.errors import InvalidFileError, truncate_list


def list_prediction_files(path: Path) -> list[Path]:
    """List a single file, or the files below a directory, including the outputs of `predict`."""
    if not path.exists():
        raise InvalidFileError(path, "no such file or directory")
    if path.is_file():
        return [path]
    directories = [path]
    for state_directory in path.rglob(PREDICT_STATE_DIRECTORY):  # dataset discovery skips these subdirectories
        directories += [state_directory.with_name(name) for name in PREDICT_OUTPUT_SUFFIXES]
    return sorted(file for directory in directories for file in files_in(directory))


def format_unknown_class(name: str, classes: Sequence[str]) -> str:
    return f"the class {name!r} is not among the dataset's ({', '.join(classes)}); name it in the dataset's TOML file"


def get_match_key(stem: str) -> str:
    """Return the key that the stem of an image shares with the stem of its prediction."""
    return normalize_stem(stem, strip_prediction_suffixes=True)


def match_files(
    samples: Sequence[Sample], files: Sequence[Path], directory: Path, require_all: bool = True
) -> dict[str, Path]:
    """Return each sample's file by sample id. By default none may be missing, which could inflate the scores."""
    files_by_key: dict[str, list[Path]] = {}
    for file in files:
        files_by_key.setdefault(get_match_key(file.stem), []).append(file)
    matches: dict[str, Path] = {}
    for sample in samples:
        if candidates := files_by_key.get(get_match_key(PurePosixPath(sample.id).name)):
            matches[sample.id] = _select_candidate(sample, candidates, directory)
    if len(set(matches.values())) < len(matches):
        cause = "several images have the same stem; put the predictions into subdirectories named like the images'"
        raise InvalidFileError(directory, cause)
    missing_ids = [sample.id for sample in samples if sample.id not in matches]
    has_only_unmatched_files = bool(files) and not matches
    if missing_ids and (require_all or has_only_unmatched_files):
        raise InvalidFileError(
            directory,
            f"no prediction for {len(missing_ids)} of {len(samples)} images: {truncate_list(missing_ids, 5)}. "
            "Name each file after its image, and select the images with --split",
        )
    return matches


def _select_candidate(sample: Sample, candidates: Sequence[Path], directory: Path) -> Path:
    """Select the file whose path below `directory` shares the most directory names with the sample id."""
    sample_directories = set(PurePosixPath(sample.id).parent.parts)
    shared_counts = {
        file: len(sample_directories.intersection(file.parent.parts[len(directory.parts) :])) for file in candidates
    }
    max_count = max(shared_counts.values())
    best_files = [file for file, count in shared_counts.items() if count == max_count]
    marked_files = [file for file in best_files if _has_prediction_suffix(file.stem)]
    best_files = marked_files or best_files  # prefers a_restored.png to a_blurred.png
    if len(best_files) > 1:
        file_list = truncate_list([str(file) for file in best_files])
        raise InvalidFileError(directory, f"several files could be the prediction for {sample.id}: {file_list}")
    return best_files[0]


def _has_prediction_suffix(stem: str) -> bool:
    return get_match_key(stem) != normalize_stem(stem)
