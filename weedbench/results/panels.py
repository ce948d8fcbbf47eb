"""The panels of a run: small images of a few test samples, which the report shows beside those of other runs."""

import io
from pathlib import Path

import msgspec
from PIL import Image

from weedbench.errors import InvalidFileError
from weedbench.utils.files import write_atomically

PANELS_FILENAME = "panels.json"


class StoredPanel(msgspec.Struct, frozen=True):
    title: str
    png: bytes

    @classmethod
    def from_image(cls, title: str, image: Image.Image) -> "StoredPanel":
        buffer = io.BytesIO()
        image.save(buffer, "PNG", compress_level=1)
        return cls(title, buffer.getvalue())


class SamplePanels(msgspec.Struct, frozen=True, kw_only=True):
    """The panels of one window of one test image."""

    id: str
    window: str  # its rows and columns, as displayed
    reference: list[StoredPanel]  # those that no pipeline affects
    pipeline: list[StoredPanel]


class RunPanels(msgspec.Struct, frozen=True, kw_only=True):
    samples: list[SamplePanels]
    legend: dict[str, tuple[int, int, int]]


def write_panels(figure_directory: Path, panels: RunPanels) -> None:
    exclude_from_git(figure_directory)
    with write_atomically(figure_directory / PANELS_FILENAME) as temporary_path:
        temporary_path.write_bytes(msgspec.json.encode(panels))


def read_panels(figure_directory: Path) -> RunPanels | None:
    """Return the panels of a run, or None if it has none."""
    path = figure_directory / PANELS_FILENAME
    if not path.is_file():
        return None
    try:
        return msgspec.json.decode(path.read_bytes(), type=RunPanels)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InvalidFileError(path, f"invalid panels ({error}); delete the file") from error


def exclude_from_git(figure_directory: Path) -> None:
    """Make git ignore the figures of all runs, since they show the dataset's images."""
    path = figure_directory.parent / ".gitignore"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("*\n")
