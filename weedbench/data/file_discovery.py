"""List a user's files."""

import os
import re
from pathlib import Path, PurePath

IMAGE_SUFFIXES = frozenset({".bmp", ".jpe", ".jpeg", ".jpg", ".mpo", ".png", ".tif", ".tiff", ".webp"})
SYSTEM_FILE_PATTERN = re.compile(
    r"[.$].*|__MACOSX|@eaDir|System Volume Information|Thumbs\.db|desktop\.ini", re.IGNORECASE
)
RESULT_SUBDIRECTORIES = frozenset(
    {"dataset-metadata", "failures", "metrics", "pictures", "records", "splits", "timings", "weights"}
)
PREDICT_STATE_DIRECTORY = ".weedbench-predict"  # marks an output directory of `predict`
# By subdirectory.
PREDICT_OUTPUT_SUFFIXES = {
    "restored": "png",
    "masks": "png",
    "boxes": "csv",
    "overlays": "jpg",
    "probabilities": "tif",
    "prescription": "geojson",
    "frames": "csv",
}


def files_in(folder: Path) -> list[Path]:
    """List the files in a directory tree, following symbolic links.

    Args:
        folder: The root directory.

    Returns:
        The sorted paths, without hidden files, operating system metadata, and weedbench's results and predictions.
    """
    paths = []
    visited_directories = set()
    for parent, subdirectories, filenames in os.walk(folder, followlinks=True):
        real_path = os.path.realpath(parent)
        if real_path in visited_directories:
            subdirectories.clear()
            continue
        visited_directories.add(real_path)
        directory = Path(parent)
        names = set(subdirectories)
        may_have_results = "records" in names and not names.isdisjoint({"pictures", "splits"})
        has_results = may_have_results and any(directory.glob("records/*/*.json"))
        if has_results and directory == folder:
            names -= RESULT_SUBDIRECTORIES
        elif has_results or directory == folder / "leaderboards":
            subdirectories.clear()
            continue
        paths += [directory / name for name in filenames if not SYSTEM_FILE_PATTERN.fullmatch(name)]
        if PREDICT_STATE_DIRECTORY in names:
            names.difference_update(PREDICT_OUTPUT_SUFFIXES)
        subdirectories[:] = sorted(name for name in names if not SYSTEM_FILE_PATTERN.fullmatch(name))
    return sorted(paths, key=lambda path: path.parts)  # much faster than comparing the paths


def is_image(path: PurePath) -> bool:
    """Test whether a file has the suffix of a supported image format.

    Args:
        path: The file's path. The file is not opened.

    Returns:
        True for a JPEG, PNG, TIFF, BMP or WebP suffix, in any case.
    """
    return path.suffix.lower() in IMAGE_SUFFIXES
