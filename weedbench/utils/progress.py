"""Progress reporting: a bar if standard error is a terminal, otherwise periodic log messages."""

import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from datetime import timedelta
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

logger = logging.getLogger(__name__)
T = TypeVar("T")
LOG_INTERVAL_SECONDS = 30

# The function that updates the note of the innermost open progress bar.
_note_callback: ContextVar[Callable[[str], None] | None] = ContextVar("note_callback", default=None)


@contextmanager
def open_progress_bar(title: str, total: int, done: int = 0) -> Iterator[Callable[[str], None]]:
    """Yield a function to call with a note after each of `total` work items, of which `done` are already complete."""
    is_terminal = sys.stderr is not None and sys.stderr.isatty()
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(20),
        MofNCompleteColumn(),
        TextColumn("{task.fields[status]}"),
    )
    start_time = last_log_time = time.monotonic()
    completed_count = done
    remaining_time_text = ""
    progress = Progress(*columns, console=Console(stderr=True), transient=True)
    with progress if is_terminal else nullcontext():
        task_id = progress.add_task(title, total=total, completed=done, status="")

        def show_note(note: str) -> None:
            nonlocal last_log_time
            status = remaining_time_text + note
            progress.update(task_id, completed=completed_count, status=status)
            if not is_terminal and time.monotonic() - last_log_time > LOG_INTERVAL_SECONDS:
                last_log_time = time.monotonic()
                logger.info("  %s: %s/%s, %s", title, completed_count, total, status)

        def advance_progress(note: str) -> None:
            nonlocal completed_count, remaining_time_text
            completed_count += 1
            seconds_per_item = (time.monotonic() - start_time) / (completed_count - done)
            remaining_time_text = f"{timedelta(seconds=round(seconds_per_item * (total - completed_count)))} left  "
            show_note(note)

        outer_callback = _note_callback.get()
        _note_callback.set(show_note)
        try:
            yield advance_progress
        finally:
            _note_callback.set(outer_callback)  # not `reset`: a generator may be closed in another context


def set_progress_note(text: str) -> None:
    """Report progress within one work item, if a progress bar is open."""
    if show_note := _note_callback.get():
        show_note(text)


def track_progress(items: Iterable[T], title: str, total: int | None = None) -> Iterator[T]:
    """Yield `items` while reporting progress. `total` is their count, if they are not a sequence."""
    with open_progress_bar(title, len(items) if isinstance(items, Sequence) else total or 0) as advance_progress:
        for item in items:
            yield item
            advance_progress("")
