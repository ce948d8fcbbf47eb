"""Run the contract checks of a component."""

from collections.abc import Iterator
from typing import Any

from weedbench.checks.attributes import create_attribute_check, find_misspellings
from weedbench.checks.data_contracts import CHECKS_BY_KIND, Check
from weedbench.checks.metric_contracts import list_metric_checks
from weedbench.errors import WeedbenchError, create_unknown_name_error, format_error_location
from weedbench.plugins.component import METRIC_KIND
from weedbench.plugins.config import SINGLE_FILE_PATTERN, ComponentConfig, resolve_component
from weedbench.plugins.protocols import BlurAttributes, PreprocessorAttributes
from weedbench.plugins.registry import get_registry
from weedbench.task_specs import RESTORATION, find_task_spec

DEFAULT_SINGLE_FILE_KIND = RESTORATION.kind
ATTRIBUTE_PROTOCOLS: dict[str, type] = {"blur": BlurAttributes, "preprocess": PreprocessorAttributes}


def check_component(text: str, kind: str | None) -> list[dict[str, Any]]:
    """Return a row for each check: its name, whether it passed, the failure (`found`) and a hint (`mend`)."""
    config = resolve_component(kind or _infer_kind(text), text)
    rows: list[dict[str, Any]] = []
    for name, hint, check in _list_checks(config):
        try:
            failure = check()
        except Exception as error:  # any exception from the plugin fails the check
            failure = format_error_location(error)
        rows.append({"check": name, "passed": not failure, "found": failure or None, "mend": hint if failure else None})
        if failure and len(rows) == 1:  # the first check builds the component, which all others need
            break
    return rows


def _list_checks(config: ComponentConfig) -> Iterator[Check]:
    kind = config.component.kind
    if find_task_spec(kind):
        from weedbench.checks.network_contracts import list_network_checks

        yield from list_network_checks(config)
    elif kind == METRIC_KIND:
        yield from list_metric_checks(config)
    else:
        yield from CHECKS_BY_KIND[kind](config)
        if protocol := ATTRIBUTE_PROTOCOLS.get(kind):
            yield create_attribute_check(lambda: find_misspellings(config.build(), protocol))


def _infer_kind(text: str) -> str:
    if SINGLE_FILE_PATTERN.fullmatch(text):
        return DEFAULT_SINGLE_FILE_KIND
    name = text.partition(":")[0]
    registry = get_registry()
    kinds = sorted({component.kind for component, _ in registry.entries if component.name == name})
    if len(kinds) > 1:
        raise WeedbenchError(f"{name!r} names a {' and a '.join(kinds)}; select one with --kind")
    if not kinds:
        known_names = {component.name for component, _ in registry.entries}
        raise WeedbenchError(
            f"{create_unknown_name_error('component', name, known_names)}{registry.format_load_errors()}"
        )
    return kinds[0]
