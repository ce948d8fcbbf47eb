"""Discovery of a named dataset's root directory and image files."""

from pathlib import Path

from weedbench import InvalidFileError, files_in, is_image
from weedbench_zoo.datasets.archives import resolve_directory

MAX_ROOT_DEPTH = 2


def list_images(directory: Path) -> list[Path]:
    """List the image files below `directory`, recursively and in sorted order."""
    return [path for path in files_in(directory) if is_image(path)]


def list_subdirectories(directory: Path) -> list[Path]:
    """List the direct subdirectories whose names do not start with a dot or an underscore."""
    return [path for path in sorted(directory.glob("[!._]*")) if path.is_dir()]


def find_dataset_root(root: Path, pattern: str) -> Path:
    """Find the one directory, at most `MAX_ROOT_DEPTH` levels below `root`, in which the glob `pattern` matches."""
    candidates = [resolve_directory(root)]
    for _ in range(MAX_ROOT_DEPTH + 1):
        matches = [directory for directory in candidates if next(directory.glob(pattern), None)]
        if len(matches) > 1:
            raise InvalidFileError(root, f"contains several datasets; pass one of {', '.join(map(str, matches))}")
        if matches:
            return matches[0]
        candidates = [subdirectory for directory in candidates for subdirectory in list_subdirectories(directory)]
    raise InvalidFileError(root, f"expected to find {pattern} here; pass the root directory of the dataset")
