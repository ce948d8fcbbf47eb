"""The class names of a predicted mask, stored in its PNG file so that they survive copying."""

import json
from collections.abc import Sequence
from pathlib import Path

import msgspec
from PIL.PngImagePlugin import PngInfo

from weedbench.cache.store import read_checksummed
from weedbench.data.file_discovery import PREDICT_STATE_DIRECTORY
from weedbench.data.images import open_image
from weedbench.errors import InvalidFileError

CHUNK_KEYWORD = "weedbench:classes"


def create_class_chunk(classes: Sequence[str]) -> PngInfo:
    """Create the PNG text chunk that holds the class name of each pixel value, as a JSON list."""
    chunk = PngInfo()
    chunk.add_text(CHUNK_KEYWORD, json.dumps(list(classes)))
    return chunk


def read_mask_classes(path: Path) -> list[str] | None:
    """Return the class name of each pixel value of a mask that `predict` wrote, or None for any other mask."""
    with open_image(path) as image:
        text = image.info.get(CHUNK_KEYWORD)
    if text is None:
        return _read_classes_from_state(path.absolute())
    try:
        return msgspec.json.decode(text, type=list[str])
    except msgspec.DecodeError as error:
        raise InvalidFileError(path, f"the PNG text {CHUNK_KEYWORD!r} is not a list of class names") from error


def _read_classes_from_state(path: Path) -> list[str] | None:
    """Read the classes of a mask from release 0.2.0, whose output directory has a `cover_CLASS` column for each."""
    for directory in path.parents:
        if directory.name == "masks":
            for state_path in directory.with_name(PREDICT_STATE_DIRECTORY).glob("photo-*.json"):
                if state := read_checksummed(state_path):
                    return [name.removeprefix("cover_") for name in state["row"] if name.startswith("cover_")] or None
    return None
