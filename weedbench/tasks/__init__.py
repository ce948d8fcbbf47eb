"""One class per task. Importing this package does not import torch; `load_task` does."""

import pkgutil
from typing import TYPE_CHECKING

from weedbench.task_specs import TaskSpec, find_task_spec

if TYPE_CHECKING:
    from weedbench.tasks.base import Task


def get_network_spec(kind: str) -> TaskSpec:
    """Return the spec of the task whose networks are of `kind`."""
    spec = find_task_spec(kind)
    assert spec is not None, f"a {kind} is not a network"
    return spec


def load_task(kind: str) -> "Task":
    """Return the task whose networks are of `kind`."""
    spec = get_network_spec(kind)
    return pkgutil.resolve_name(spec.implementation)(spec)
