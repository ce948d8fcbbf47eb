"""Download of a dataset from a pinned commit of its GitHub repository, with a checksum for each file."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from weedbench import WeedbenchError, get_download_directory

logger = logging.getLogger(__name__)

CHECKSUM_DIRECTORY = Path(__file__).with_name("checksums")  # NAME.txt has a line with the path and SHA-256 of each file


@dataclass(frozen=True)
class DatasetDownload:
    name: str
    repository: str  # OWNER/NAME
    commit: str
    size_mb: int
    license_notice: str

    def download_files(self, mirror: str | None) -> Path:
        """Verify every file, download the missing or corrupt ones, and return the directory of the repository's root.

        `mirror` is a URL that replaces that of the repository's root.
        """
        import pooch

        output_directory = get_download_directory(self.name)
        base_url = mirror or f"https://raw.githubusercontent.com/{self.repository}/{self.commit}/"
        downloader = pooch.create(output_directory, base_url)
        downloader.load_registry(CHECKSUM_DIRECTORY / f"{self.name}.txt")
        if not all((output_directory / name).exists() for name in downloader.registry):
            logger.warning("Downloading %s (%d MB) from %s\n%s", self.name, self.size_mb, base_url, self.license_notice)
        with _suppress_info_logs(pooch.get_logger()):
            for name in downloader.registry:
                try:
                    downloader.fetch(name)
                except (OSError, ValueError) as error:
                    cause = "checksum mismatch" if "hash of downloaded file" in str(error) else type(error).__name__
                    raise WeedbenchError(
                        f"could not download {downloader.get_url(name)}: {cause}. Try again later, or download "
                        f"https://github.com/{self.repository} and pass its directory as --data-root."
                    ) from error
        return output_directory


@contextmanager
def _suppress_info_logs(library_logger: logging.Logger) -> Iterator[None]:
    def is_warning_or_error(record: logging.LogRecord) -> bool:
        return record.levelno >= logging.WARNING

    library_logger.addFilter(is_warning_or_error)
    try:
        yield
    finally:
        library_logger.removeFilter(is_warning_or_error)
