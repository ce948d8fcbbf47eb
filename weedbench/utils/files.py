"""Atomic file writes and safe file names."""

import json
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield temporary_path
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_json(path: Path, value: Any, indent: int | None = None) -> None:
    with write_atomically(path) as temporary_path:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False, indent=indent)
        temporary_path.write_text(text + "\n", encoding="utf-8")


def slugify(name: str) -> str:
    """Convert `name` to text that is safe as part of a file name."""
    return re.sub(r"[^\w-]+", "_", name).strip("_-")[:80] or "data"
