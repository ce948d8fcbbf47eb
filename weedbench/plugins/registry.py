"""The installed components. A plugin that fails to load does not affect the others."""

from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path

import pluggy

from weedbench.errors import WeedbenchError, create_unknown_name_error, format_error
from weedbench.plugins import component as hook_specifications
from weedbench.plugins.component import Component, list_kinds
from weedbench.plugins.source import BuilderSource

HOOK_NAME = hook_specifications.weedbench_components.__name__
BUILT_IN_DISTRIBUTION = "weedbench"


@dataclass
class Registry:
    entries: list[tuple[Component, str]] = field(default_factory=list)  # component and distribution name
    load_errors: list[tuple[str, str]] = field(default_factory=list)  # distribution name and error message

    def format_load_errors(self) -> str:
        """Format the load errors as text to append to an unknown-name error, which they may explain."""
        return "".join(f"\nThe plugin {origin} did not load: {message}" for origin, message in self.load_errors)

    def list_components(self, kind: str) -> list[Component]:
        _validate_kind(kind)
        return [component for component, _ in self.entries if component.kind == kind]

    def get_component(self, kind: str, name: str) -> Component:
        """Return the named component; raise WeedbenchError if it is unknown or unusable."""
        components = {component.name: component for component in self.list_components(kind)}
        if name not in components:
            raise WeedbenchError(f"{create_unknown_name_error(kind, name, components)}{self.format_load_errors()}")
        if problem := self.find_problem(components[name]):
            raise WeedbenchError(f"the {kind} {name!r} cannot be used: {problem}")
        return components[name]

    def find_problem(self, component: Component) -> str | None:
        """Return why `component` is unusable, as far as can be determined without importing it."""
        origins = [
            origin for other, origin in self.entries if (other.kind, other.name) == (component.kind, component.name)
        ]
        if len(origins) > 1:
            return f"it is declared by both {' and '.join(origins)}; uninstall one, or rename its component"
        try:
            missing_modules = [name for name in component.requires if not find_spec(name)]
            missing_modules += BuilderSource(component.builder).list_missing_imports()
        except (WeedbenchError, SyntaxError, ImportError) as error:
            return str(error)
        if missing_modules:
            return f"it needs {', '.join(dict.fromkeys(missing_modules))}, which is not installed"
        return None


@cache
def get_registry() -> Registry:
    registry = Registry()
    for entry_point in sorted(entry_points(group="weedbench"), key=lambda entry_point: entry_point.value):
        origin = entry_point.dist.name if entry_point.dist else entry_point.value
        try:
            components = _collect_components(entry_point.load())
        except (Exception, SystemExit) as error:
            registry.load_errors.append((origin, format_error(error)))
            continue
        for component in components:
            # Built-in components are never identified by their source code, and all others always are.
            source_digest = (component.source_digest or "") if origin == BUILT_IN_DISTRIBUTION else None
            registry.entries.append((replace(component, source_digest=source_digest), origin))
    return registry


def _collect_components(plugin: object) -> list[Component]:
    """Call the plugin's hook and validate its result."""
    manager = pluggy.PluginManager("weedbench")
    manager.add_hookspecs(hook_specifications)
    manager.register(plugin)
    for caller in manager.get_hookcallers(plugin) or []:
        if caller.name != HOOK_NAME:
            raise create_unknown_name_error("hook", caller.name, [HOOK_NAME])
    if not manager.hook.weedbench_components.get_hookimpls():
        raise WeedbenchError(f"it has no function {HOOK_NAME} marked with @weedbench.hookimpl")
    components = [component for result in manager.hook.weedbench_components() for component in result]
    if not components or not all(isinstance(component, Component) for component in components):
        raise WeedbenchError(f"{HOOK_NAME} must return a list of weedbench.Component")
    for component in components:
        _validate_kind(component.kind)
    return components


def _validate_kind(kind: str) -> None:
    if kind not in list_kinds():
        raise create_unknown_name_error("kind", kind, list_kinds())


def create_single_file_component(kind: str, path: Path, attribute: str) -> Component:
    """Create the component of `file.py:attribute`, which needs no packaging."""
    if not path.is_file():
        raise WeedbenchError(f"{path}: no such file")
    name = path.stem if attribute == "build" else f"{path.stem}.{attribute}"
    return Component(kind, name, f"{path.resolve()}:{attribute}")
