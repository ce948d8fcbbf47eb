"""Keyword arguments that are not fixed in a signature, since they come from tasks and components."""

from collections.abc import Mapping
from typing import Any

from weedbench.plugins.registry import get_registry
from weedbench.task_specs import list_model_specs


def split_extra_arguments(arguments: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """Return the model flags of further tasks, and the preprocessors that are enabled as `NAME=True`."""
    flags = {spec.flag for spec in list_model_specs()}
    preprocessors = {component.name for component in get_registry().list_components("preprocess")}
    for name in arguments.keys() - flags - preprocessors:
        raise TypeError(f"unexpected keyword argument {name!r}")
    models = {name: value for name, value in arguments.items() if name in flags}
    return models, [name for name, value in arguments.items() if name not in flags and value]
