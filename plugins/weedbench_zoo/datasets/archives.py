"""Extraction of zip and tar archives into the cache."""

import hashlib
import shutil
import tarfile
import tempfile
import zipfile
from pathlib import Path, PureWindowsPath

from weedbench import InvalidFileError, get_download_directory


def resolve_directory(root: Path) -> Path:
    """Return `root` if it is a directory. If it is an archive, extract it once and return its cache directory."""
    if root.is_dir():
        return root.absolute()
    if not root.is_file():
        raise InvalidFileError(root, "no such directory")
    if not zipfile.is_zipfile(root) and not tarfile.is_tarfile(root):
        raise InvalidFileError(root, "expected a directory, or a zip or tar archive; extract any other archive first")
    with root.open("rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
    output_directory = get_download_directory("archives") / checksum[:32]
    if not output_directory.exists():
        _extract_atomically(root, output_directory)
    return output_directory


def _extract_atomically(archive: Path, output_directory: Path) -> None:
    output_directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output_directory.parent) as temporary_directory:
        staging_directory = Path(temporary_directory, "files")
        staging_directory.mkdir()
        try:
            _extract_archive(archive, staging_directory)
        except (zipfile.BadZipFile, tarfile.TarError, EOFError, RuntimeError) as error:
            raise InvalidFileError(archive, f"cannot be extracted: {error}") from error
        if not output_directory.exists():  # another process may have extracted the same archive
            staging_directory.rename(output_directory)


def _extract_archive(archive: Path, output_directory: Path) -> None:
    if zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as zip_file:
            member_sizes = {member.filename: member.file_size for member in zip_file.infolist()}
            _validate_members(archive, member_sizes, output_directory)
            zip_file.extractall(output_directory)
    else:
        with tarfile.open(archive) as tar_file:
            member_sizes = {member.name: member.size for member in tar_file}
            _validate_members(archive, member_sizes, output_directory)
            tar_file.extractall(output_directory, filter="data")  # rejects links to paths outside output_directory


def _validate_members(archive: Path, member_sizes: dict[str, int], output_directory: Path) -> None:
    for name in member_sizes:
        path = PureWindowsPath(name)
        if path.anchor or ".." in path.parts:
            raise InvalidFileError(archive, f"member {name!r} would be extracted outside the output directory")
    if sum(member_sizes.values()) > shutil.disk_usage(output_directory).free / 2:
        raise InvalidFileError(archive, "its extracted size exceeds half of the free disk space")
