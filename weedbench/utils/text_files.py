"""The reader of UTF-8 text files."""

from pathlib import Path

from weedbench.errors import InvalidFileError


def read_text_file(path: Path) -> str:
    """Read a UTF-8 text file.

    Args:
        path: The file, with or without a byte-order mark.

    Returns:
        Its content, without the byte-order mark.

    Raises:
        InvalidFileError: The file cannot be read, or is not UTF-8.
    """
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InvalidFileError(path, "not UTF-8 text; save it as UTF-8") from error
    except OSError as error:
        raise InvalidFileError(path, str(error.strerror)) from error
