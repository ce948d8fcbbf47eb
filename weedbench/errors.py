"""User-facing errors and their formatting."""

import re
import traceback
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any


class WeedbenchError(Exception):
    """Invalid input or a failed stage. The CLI prints the message without a traceback."""


@dataclass(frozen=True)
class Problem:
    """A defect in a dataset.

    Attributes:
        file: The affected file, or a sample id.
        cause: A description of the defect.
        line: The 1-based line number in `file`, if known.
        fatal: Whether the problem stops a run. Other problems are only reported.
    """

    file: Path | str
    cause: str
    line: int | None = None
    fatal: bool = True

    def __str__(self) -> str:
        location = f"{self.file}:{self.line}" if self.line else self.file
        return f"{location}: {self.cause}"


class InvalidFileError(WeedbenchError):
    """A file is unreadable or invalid. A dataset scan records the error's `problem` and continues.

    Args:
        file: The invalid file.
        cause: A description of the defect.
        line: The 1-based line number in `file`, if known.
    """

    def __init__(self, file: Path | str, cause: str, line: int | None = None) -> None:
        super().__init__(file, cause, line)
        self.problem = Problem(file, cause, line)

    def __str__(self) -> str:
        return str(self.problem)


class RowsFailed(WeedbenchError):
    """Some rows of a run or a prediction failed.

    Args:
        message: A description of the failures.
        table: The rows that succeeded, available as the attribute `table`.
    """

    def __init__(self, message: str, table: Any = None) -> None:
        super().__init__(message)
        self.table = table


def format_error(error: BaseException) -> str:
    return str(error) if isinstance(error, WeedbenchError) else f"{type(error).__name__}: {error}"


def format_error_location(error: BaseException) -> str:
    """Format `error`; for an unexpected one, add the innermost source line outside torch, NumPy and fvcore."""
    frames = traceback.extract_tb(error.__traceback__)
    if isinstance(error, WeedbenchError | OSError) or not frames:
        return format_error(error)
    frame = next(
        (frame for frame in reversed(frames) if not re.search(r"[/\\](torch|numpy|fvcore)[/\\]", frame.filename)),
        frames[-1],
    )
    return f"{format_error(error)} (in {Path(frame.filename).name}, line {frame.lineno})"


def create_unknown_name_error(category: str, name: str, known_names: Iterable[str]) -> WeedbenchError:
    """Create the error for an unknown `name`, suggesting the closest of `known_names`."""
    names = sorted(known_names)
    matches = get_close_matches(name.lower(), names, n=1, cutoff=0.5)
    hint = f"; did you mean {matches[0]!r}?" if matches else "."
    return WeedbenchError(f"unknown {category} {name!r}{hint} Known: {', '.join(names) or 'none'}")


def truncate_list(items: Sequence[str], max_items: int = 8, separator: str = ", ") -> str:
    """Join the first `max_items` items, followed by the count of the others."""
    if len(items) > max_items:
        items = [*items[:max_items], f"and {len(items) - max_items} more"]
    return separator.join(items)
