"""The stage contract: cache keys, dependencies and execution."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar

from weedbench.cache.maintenance import register_copy
from weedbench.cache.store import CacheEntry, find_entry, get_or_create_entry, is_entry_locked
from weedbench.data.scheme import describe_variants
from weedbench.experiment.context import ExperimentContext
from weedbench.utils.hashing import hash_values

logger = logging.getLogger(__name__)


class Stage(ABC):
    """A cached step of a trial. Its cache key is made of its `fingerprint` and of the content of its `inputs`."""

    name: ClassVar[str]
    revision: ClassVar[int]  # raised whenever a change to the harness can change this stage's results
    is_exclusive: ClassVar[bool] = False  # whether it needs the device to itself
    min_logged_seconds: ClassVar[float] = 1.0

    def __init__(
        self, context: ExperimentContext, title: str, parameters: Any, inputs: Sequence["Stage | None"] = ()
    ) -> None:
        self.context = context
        self.title = title
        self.inputs = [stage for stage in inputs if stage is not None]
        self.prerequisites = self.inputs  # the stages that must have run before `compute_result`
        self.fingerprint = hash_values(self.name, self.revision, parameters)
        self.id: str = hash_values(self.fingerprint, [stage.id for stage in self.inputs])  # known before anything runs

    @property
    def title(self) -> str:
        fold = self.context.fold
        return f"{self._title} (fold {fold.number})" if fold else self._title

    @title.setter
    def title(self, title: str) -> None:
        self._title = describe_variants(title, self.context.dataset.as_captured)

    @abstractmethod
    def compute_result(self, directory: Path) -> dict[str, Any]:
        """Write any files into `directory`, and return the JSON result."""

    def get_input_content(self) -> Any:
        return [stage.get_entry().files for stage in self.inputs]

    def is_reusable(self, entry: CacheEntry) -> bool:
        """Return whether a cached entry may stand in for a new computation."""
        return True

    def save_outputs(self) -> None:  # noqa: B027
        """Copy the cached outputs that are results into the results directory."""

    def validate(self) -> None:  # noqa: B027
        """Raise the errors of `compute_result` that can be detected quickly."""

    def validate_once(self) -> None:
        if self.id not in self.context.outcomes.validated and not self.is_cached():
            self._call_unless_failed(self.validate)
            self.context.outcomes.validated.add(self.id)

    def get_entry(self) -> CacheEntry:
        """Return the output, and compute it first unless it is cached."""
        if not self.is_cached():
            for stage in self.prerequisites:
                stage.get_entry()
            self._call_unless_failed(self._compute)
        return self.context.outcomes.entries[self.id]

    def is_cached(self) -> bool:
        entries = self.context.outcomes.entries
        if self.id in entries:
            return True
        entry = find_entry(self._get_directory()) if all(stage.is_cached() for stage in self.inputs) else None
        if entry and self.is_reusable(entry):
            entries[self.id] = entry
        return self.id in entries

    def is_locked(self) -> bool:
        """Return whether another process is computing this stage. Its inputs must be cached."""
        return not self.is_cached() and is_entry_locked(self._get_directory())

    def _save_file(self, filename: str) -> None:
        """Copy a file of the cache entry into the results directory, which lets the cache prune it."""
        entry = self.get_entry()
        path = self.context.weight_store.add_file(entry.directory / filename, entry.files[filename])
        register_copy(self.context.cache_directory, entry.files[filename], path)

    def _call_unless_failed(self, function: Callable[[], None]) -> None:
        """Call `function`, or raise this stage's earlier error again."""
        errors = self.context.outcomes.errors
        if self.id in errors:
            raise errors[self.id]
        try:
            function()
        except Exception as error:
            errors[self.id] = error
            raise

    def _compute(self) -> None:
        hardware = self.context.hardware

        def compute_on_device(directory: Path) -> dict[str, Any]:
            start = time.monotonic()
            with hardware.lock_device(self.is_exclusive), hardware.limit_threads():
                result = self.compute_result(directory)
            if (seconds := time.monotonic() - start) >= self.min_logged_seconds:
                logger.info("%s: %.0f s", self.title, seconds)
            return result

        entry = get_or_create_entry(self._get_directory(), self.title, compute_on_device, self.is_reusable)
        self.context.outcomes.entries[self.id] = entry

    def _get_directory(self) -> Path:
        return self.context.cache_directory / self.name / hash_values(self.fingerprint, self.get_input_content())[:32]


def sort_topologically(stages: Sequence[Stage], skip_satisfied: bool = True) -> list[Stage]:
    """List `stages` and their dependencies, each once and after its own dependencies.

    With `skip_satisfied`, a cached stage contributes its inputs but not its prerequisites.
    """
    ordered: dict[str, Stage] = {}

    def visit_stage(stage: Stage) -> None:
        if stage.id not in ordered:
            prerequisites = [] if skip_satisfied and stage.is_cached() else stage.prerequisites
            for dependency in (*stage.inputs, *prerequisites):
                visit_stage(dependency)
            ordered[stage.id] = stage

    for stage in stages:
        visit_stage(stage)
    return list(ordered.values())
