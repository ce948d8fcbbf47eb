"""Resolution of the components and datasets that a record names. No path in a record is ever run as code."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from weedbench.data.loading import resolve_dataset
from weedbench.errors import WeedbenchError
from weedbench.plugins.component import Component
from weedbench.plugins.config import (
    SINGLE_FILE_PATTERN,
    ComponentConfig,
    configure_component,
    parse_options,
    resolve_component,
    snapshot_source,
)
from weedbench.plugins.local_files import find_dataset_options, find_dataset_path, find_recorded_path
from weedbench.plugins.lookup import find_explicit_plugin, find_recorded_plugin, format_plugin_flag
from weedbench.plugins.options import get_builder_options, list_harness_options
from weedbench.plugins.registry import get_registry
from weedbench.plugins.source import BuilderSource
from weedbench.results.command import FILE_CHECKSUM_PATTERN, is_single_file_plugin
from weedbench.results.schema import Record
from weedbench.results.weights import WeightStore
from weedbench.utils.band_names import RGB_BANDS
from weedbench.utils.hashing import hash_file


@dataclass(frozen=True)
class RecordResolver:
    record: Record
    weights: WeightStore
    cache_directory: Path
    plugins: Sequence[str]  # the FILE.py:builder values of --plugin

    def resolve_fingerprint(self, kind: str, fingerprint: Mapping[str, Any], role: str = "") -> ComponentConfig:
        """Resolve a component from its stored fingerprint. `role` is its key in `Record.networks`, if it has one."""
        values = {**fingerprint["options"], **fingerprint["settings"]}
        nested_names = [option.name for option in list_harness_options(kind) if option.annotation == "Component"]
        nested = {name: values.pop(name) for name in nested_names if name in values}
        if not all(isinstance(value, dict) for value in nested.values()):
            raise WeedbenchError(f"{self.record.run}: invalid record; {', '.join(nested)} must describe a component")
        # A network that ran user-supplied weights unchanged stored them as its own checkpoint.
        network = self.record.networks.get(role)
        converted = {"weights": network.sha256} if network and not network.training else {}
        for name, value in values.items():
            if isinstance(value, dict):
                values[name] = self._find_file(f"{name} of {fingerprint['name']}", value["sha256"], converted.get(name))
        config = self._create_config(kind, fingerprint["name"], fingerprint["source"], values)
        nested_configs = {name: self.resolve_fingerprint(kind, value, name) for name, value in nested.items()}
        return replace(config, settings=config.settings | nested_configs)

    def resolve_label(self, kind: str, label: str) -> ComponentConfig:
        """Resolve a component of which the record has only the label."""
        name, _, options = FILE_CHECKSUM_PATTERN.sub("", label).partition(":")
        values = parse_options(options, f"{kind} {name!r}")
        if any(option.annotation == "Component" and option.name in values for option in list_harness_options(kind)):
            raise WeedbenchError(f"{self.record.run}: the record does not identify the components of {label}")
        return self._create_config(kind, name, "", values)

    def resolve_dataset(self, name: str, data: str | Path | None, flag: str) -> ComponentConfig:
        """Resolve the dataset `name`. `data`, the value of `flag`, is a named dataset's directory, or any dataset."""
        record = self.record
        component_name, _, options = name.partition(":")
        components = {component.name: component for component in get_registry().list_components("dataset")}
        component = components.get(component_name)
        stored = find_dataset_options(self.cache_directory, name, record.spec.data)
        # A user's directory may have the name of a registered dataset, but not its citation.
        has_other_origin = (
            name == record.spec.dataset and component and component.citation and not record.origin.citation
        )
        if component and (has_other_origin or component.reads_paths or (stored and stored[0] != component_name)):
            component = None
        if data and not (component and Path(data).expanduser().is_dir()):
            bands = record.bands or (RGB_BANDS if record.file_bands else None)
            return resolve_dataset(data, **({"bands": ",".join(bands)} if bands else {}))
        if stored and not data and Path(stored[1].get("root", "")).exists():
            return resolve_component("dataset", stored[0], **stored[1])
        if component:
            values: dict[str, Any] = parse_options(options, f"dataset {name!r}") | ({"root": data} if data else {})
            root_option = get_builder_options(component)[0].get("root")
            if data or not (root_option and root_option.required):
                return self._create_config("dataset", component_name, "", values)
        elif (path := find_dataset_path(self.cache_directory, name)) and Path(path).exists():
            return resolve_dataset(Path(path))
        raise WeedbenchError(f"{record.run}: records hold no paths; pass that of the dataset {name!r} as {flag} PATH")

    def _create_config(self, kind: str, name: str, digest: str, values: Mapping[str, Any]) -> ComponentConfig:
        config = configure_component(*self._find_code(kind, name, digest), values, self.cache_directory)
        # An option such as `train_blur` may name a further plugin.
        options = {
            key: self._replace_plugin_path(value) if isinstance(value, str) else value
            for key, value in config.options.items()
        }
        return replace(config, options=options)

    def _replace_plugin_path(self, text: str) -> str:
        if (match := SINGLE_FILE_PATTERN.fullmatch(text)) is None:
            return text
        stem, builder = Path(match[1]).stem, match[2] or "build"
        name = stem if builder == "build" else f"{stem}.{builder}"
        if (component := find_explicit_plugin(self.plugins, "blur", name)) is None:
            raise self._create_plugin_error("plugin", name, "is a single file")
        return ":".join(filter(None, [component.builder, match[3]]))

    def _find_code(self, kind: str, name: str, digest: str) -> tuple[Component, BuilderSource | None]:
        """Find a --plugin, or else the unchanged file that the user ran with this cache, or else an installed one."""
        if component := find_explicit_plugin(self.plugins, kind, name):
            return component, snapshot_source(component)
        if plugin := find_recorded_plugin(self.cache_directory, kind, name, digest):
            source = plugin.read_source()
            if source is None or source.compute_fingerprint() != digest:
                raise self._create_plugin_error(kind, name, f"has moved or changed ({plugin.component.builder})")
            return plugin.component, source
        if is_single_file_plugin(self.record, kind, name, digest):
            raise self._create_plugin_error(kind, name, f"is not installed{get_registry().format_load_errors()}")
        component = get_registry().get_component(kind, name)
        return component, snapshot_source(component)

    def _create_plugin_error(self, kind: str, name: str, problem: str) -> WeedbenchError:
        return WeedbenchError(
            f"{self.record.run}: the {kind} {name!r} {problem}. Install its package, or pass its file as "
            f"{format_plugin_flag(name)}"
        )

    def _find_file(self, description: str, sha256: str, equivalent_sha256: str | None) -> str:
        """Return the path or URL of an option's file."""
        path = Path(find_recorded_path(self.cache_directory, sha256) or "")
        if path.name and path.exists() and hash_file(path) == sha256:
            return str(path)
        stored_path = self.weights.find_file(sha256) or (
            equivalent_sha256 and self.weights.find_file(equivalent_sha256)
        )
        if location := stored_path or self.record.download_urls.get(sha256):
            return str(location)
        raise WeedbenchError(
            f"{self.record.run}: the file of the option {description} is missing; copy it to "
            f"{self.weights.directory / sha256} (named by its SHA-256, with its own suffix)"
        )
