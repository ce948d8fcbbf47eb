"""Discovery of the images, rasters and videos to predict, and the names of their outputs."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from weedbench.data.band_files import ImageFiles, group_band_files, list_image_files
from weedbench.data.file_discovery import files_in, is_image
from weedbench.deployment.raster.header import is_geotiff
from weedbench.deployment.video_files import is_video
from weedbench.errors import InvalidFileError, WeedbenchError

# Such a file is reported as failed, unless a readable image with the same stem is in its directory.
UNSUPPORTED_SUFFIXES = frozenset(
    {".arw", ".avif", ".cr2", ".cr3", ".dng", ".heic", ".heif", ".jxl", ".nef", ".orf", ".raf"}
)

InputKind = Literal["image", "raster", "video"]


@dataclass(frozen=True)
class InputFile:
    """One row of predictions.csv: a file, or the files of an image's bands."""

    source: ImageFiles = field(compare=False)
    kind: InputKind
    name: str  # its path relative to the directory that contains all inputs
    output_stem: str  # `name` without the suffix, unless only the suffix distinguishes it from another input

    @property
    def paths(self) -> list[Path]:
        return list_image_files(self.source)


def find_input_paths(inputs: Sequence[Path]) -> tuple[Path, set[Path]]:
    """Return the common directory of the files and directories in `inputs`, and the files to predict in them."""
    inputs = [Path(os.path.abspath(path)) for path in inputs]  # noqa: PTH100 (a symbolic link keeps its own name)
    paths = {file_path for path in inputs for file_path in _list_paths(path)}
    if not paths:
        raise WeedbenchError(f"no JPEG, PNG, TIFF, BMP or WebP images, and no videos, in {', '.join(map(str, inputs))}")
    return Path(os.path.commonpath([path if path.is_dir() else path.parent for path in inputs])), paths


def build_input_files(root: Path, paths: set[Path], bands: Sequence[str], has_spatial_outputs: bool) -> list[InputFile]:
    """Group and name the `paths` below `root`. Without `has_spatial_outputs`, a GeoTIFF is a plain image."""
    sources: dict[Path, ImageFiles] = {path: path for path in paths if is_video(path)}
    for path, source in group_band_files(sorted(paths - sources.keys()), bands).items():
        sources[path if path.is_relative_to(root) else list_image_files(source)[0]] = source

    # Siblings that were not requested count too, since a later call may write their outputs to the same directory.
    directories = {path.parent for path in paths}
    siblings = {path for directory in directories for path in directory.iterdir() if _is_supported(path)}
    name_counts = Counter(
        (is_video(path), str(name).casefold())
        for path in sources.keys() | siblings
        for name in {path, path.with_suffix("")}
    )
    files = []
    for path, source in sorted(sources.items()):
        stem = path.with_suffix("")
        if name_counts[is_video(path), str(stem).casefold()] > 1:
            stem = path
        kind = _detect_kind(list_image_files(source), has_spatial_outputs)
        files.append(InputFile(source, kind, _format_relative_path(path, root), _format_relative_path(stem, root)))
    return files


def _detect_kind(paths: list[Path], has_spatial_outputs: bool) -> InputKind:
    if is_video(paths[0]):
        return "video"
    return "raster" if has_spatial_outputs and all(map(is_geotiff, paths)) else "image"


def _is_supported(path: Path) -> bool:
    return is_image(path) or is_video(path)


def _list_paths(path: Path) -> list[Path]:
    """List the images and videos below a directory. A file is listed whatever its suffix."""
    if not path.exists():
        raise InvalidFileError(path, "no such file or directory")
    if not path.is_dir():
        return [path]
    files = files_in(path)
    readable_stems = {file.with_suffix("") for file in files if is_image(file)}
    unsupported_files = [file for file in files if file.suffix.lower() in UNSUPPORTED_SUFFIXES]
    unmatched_files = [file for file in unsupported_files if file.with_suffix("") not in readable_stems]
    return [file for file in files if _is_supported(file)] + unmatched_files


def _format_relative_path(path: Path, root: Path) -> str:
    """Format `path` relative to `root`, escaping bytes that are not UTF-8."""
    return os.fsencode(path.relative_to(root).as_posix()).decode(errors="backslashreplace")
