"""Small TOML files that are either built in or a user's own."""

import tomllib
from pathlib import Path
from typing import Any

from weedbench.errors import InvalidFileError, create_unknown_name_error
from weedbench.utils.text_files import read_text_file


def read_toml_file(path: Path) -> dict[str, Any]:
    """Read a TOML file.

    Args:
        path: A UTF-8 file, with or without a byte-order mark.

    Returns:
        Its top-level table.

    Raises:
        InvalidFileError: The file cannot be read, or is not valid TOML in UTF-8.
    """
    text = read_text_file(path)
    try:
        return tomllib.loads(text)
    except ValueError as error:  # a TOMLDecodeError, or an integer with too many digits
        hint = "; put Windows paths and patterns in 'single quotes'" if "\\" in text else ""
        raise InvalidFileError(path, f"not valid TOML: {error}{hint}") from error
    except RecursionError as error:
        raise InvalidFileError(path, "not valid TOML: arrays or tables are nested too deeply") from error


def read_named_toml(category: str, name: str | Path, built_in_directory: Path) -> tuple[Path, dict[str, Any]]:
    """Return the path and content of the built-in file with the stem `name`, or else of the file at that path."""
    built_in_paths = {path.stem: path for path in built_in_directory.glob("*.toml")}
    path = built_in_paths.get(str(name), Path(name).expanduser())
    if not path.is_file():
        if path.suffix:
            raise InvalidFileError(path, "no such file")
        raise create_unknown_name_error(category, str(name), built_in_paths)
    return path, read_toml_file(path)
