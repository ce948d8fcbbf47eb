"""Resolution of a bundle's steps to components. Code is loaded only from this machine, never from a bundle."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from torch import nn

from weedbench.deployment.bundle import Bundle, format_retraining_command
from weedbench.deployment.schema import BundleStep, FileOption
from weedbench.errors import WeedbenchError
from weedbench.models.checkpoint import load_weights
from weedbench.models.factory import build_network
from weedbench.plugins.component import Component
from weedbench.plugins.config import ComponentConfig, configure_component, snapshot_source
from weedbench.plugins.lookup import find_explicit_plugin, find_recorded_plugin, format_plugin_flag
from weedbench.plugins.registry import get_registry
from weedbench.plugins.source import BuilderSource

logger = logging.getLogger(__name__)

_Code = tuple[Component, BuilderSource | None]  # a component with its `snapshot_source`


class CodeUnavailableError(WeedbenchError):
    """The code that a step was trained and scored with is not on this machine."""


class ComponentLoader:
    """Finds the code of a bundle's components, verifies that it is the run's, and builds them."""

    def __init__(self, bundle: Bundle, cache_directory: Path, plugins: Sequence[str]) -> None:
        self.bundle = bundle
        self.cache_directory = cache_directory
        self.plugins = plugins  # the FILE.py:builder values of --plugin
        self._code: dict[tuple[str, str], _Code] = {}  # by kind and name, so that each step's code is read once

    def resolve_config(self, step: BundleStep) -> ComponentConfig:
        options = {
            name: str(self.bundle.paths[value.file]) if isinstance(value, FileOption) else value
            for name, value in step.options.items()
        }
        config = configure_component(*self.find_code(step), {**options, **step.settings})
        return replace(config, bands=self.bundle.manifest.bands)

    def load_network(self, step: BundleStep) -> nn.Module:
        """Build the step's network and load its weights, in evaluation mode."""
        assert step.weights is not None
        network = build_network(self.resolve_config(step), len(self.bundle.manifest.classes))
        load_weights(network, self.bundle.paths[step.weights])
        return network.eval()

    def get_source_digest(self, step: BundleStep) -> str:
        """Return the digest of the code that `resolve_config` runs. It differs from the step's only by --plugin."""
        _, source = self.find_code(step)
        return source.compute_fingerprint() if source else step.source

    def find_code(self, step: BundleStep) -> _Code:
        """Return the step's code, without importing it. Raise CodeUnavailableError if it is missing or has changed."""
        key = step.kind, step.name
        if key not in self._code:
            self._code[key] = self._find_explicit_plugin(step) or self._find_original_code(step)
        return self._code[key]

    def _find_explicit_plugin(self, step: BundleStep) -> _Code | None:
        component = find_explicit_plugin(self.plugins, step.kind, step.name)
        if component is None or (source := snapshot_source(component)) is None:
            return None
        if change := _describe_source_change(step, source):
            logger.warning("--plugin %s: %s, so the run's scores may not apply", component.builder, change)
        return component, source

    def _find_original_code(self, step: BundleStep) -> _Code:
        if plugin := find_recorded_plugin(self.cache_directory, step.kind, step.name, step.source):
            source = plugin.read_source()
            if change := _describe_source_change(step, source) if source else "the file is missing":
                problem = f"has moved or changed ({plugin.path}): {change}"
                raise self._create_error(step, problem, _format_plugin_hint(step))
            return plugin.component, source
        registry = get_registry()
        if step.name not in {component.name for component in registry.list_components(step.kind)}:
            hint = f"Install its package. {_format_plugin_hint(step)}"
            raise self._create_error(step, f"is not installed{registry.format_load_errors()}", hint)
        component = registry.get_component(step.kind, step.name)
        source = snapshot_source(component)
        if source is None:
            self._verify_built_in(step, component)
        if change := self._describe_installed_change(step, component, source):
            version = self.bundle.manifest.provenance.versions.get("weedbench")
            hint = "Install the version of its package that the run used." if source else f"Use weedbench {version}."
            raise self._create_error(step, f"has changed since the run: {change}", hint)
        return component, source

    def _verify_built_in(self, step: BundleStep, component: Component) -> None:
        """Raise if the step is a plugin that only shares its name with the built-in `component`."""
        if step.built_in or step.source == component.source_digest:
            return
        # Before release 0.2.0, the digest of a built-in component changed with every edit.
        version = self.bundle.manifest.provenance.versions.get("weedbench", "")
        if step.built_in is False or not version.startswith("0.1."):
            raise self._create_error(step, "is a plugin, not the built-in of that name", _format_plugin_hint(step))
        logger.warning("weedbench %s did not record whether %r is built in; using the built-in", version, step.name)

    def _describe_installed_change(
        self, step: BundleStep, component: Component, source: BuilderSource | None
    ) -> str | None:
        recorded = self.bundle.manifest.get_recorded_component(step)
        if recorded and not component.supports_revision(recorded.revision):
            return f"its revision is {component.revision}, not {recorded.revision}"
        if source is None:
            return None
        fixed = ComponentConfig(component, {}, {}, source).fingerprint["fixed"]
        if recorded and recorded.fixed != fixed:
            return f"its fixed arguments are {fixed}, not {recorded.fixed}"
        return _describe_source_change(step, source)

    def _create_error(self, step: BundleStep, problem: str, hint: str) -> CodeUnavailableError:
        message = f"the {step.kind} {step.name!r} {problem}. {hint} Or train it again"
        if self.bundle.record:
            message += f":\n  {format_retraining_command(self.bundle.record, self.cache_directory)}"
        return CodeUnavailableError(message)


def _describe_source_change(step: BundleStep, source: BuilderSource) -> str | None:
    digest = source.compute_fingerprint()
    return None if digest == step.source else f"its source digest is {digest[:8]}, not {step.source[:8]}"


def _format_plugin_hint(step: BundleStep) -> str:
    return f"For a single-file plugin, pass its file with {format_plugin_flag(step.name)}."
