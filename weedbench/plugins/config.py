"""A component together with the options that a user gave it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from weedbench.errors import WeedbenchError, create_unknown_name_error, format_error
from weedbench.plugins.component import Component
from weedbench.plugins.downloads import download_file, is_url
from weedbench.plugins.option_files import OptionFile
from weedbench.plugins.options import Option, format_option_value, get_builder_options, list_harness_options
from weedbench.plugins.registry import create_single_file_component, get_registry
from weedbench.plugins.source import BuilderSource
from weedbench.task_specs import find_task_spec
from weedbench.utils.band_names import RGB_BANDS

# The groups are the file path, the builder name and the options.
SINGLE_FILE_PATTERN = re.compile(r"((?:[A-Za-z]:)?[^:]+\.py)(?::(\w+)(?=:|$))?(?::(.*))?")
# A builder that derives its architecture from a checkpoint has this option. It defaults to the value of `weights`.
ARCHITECTURE_OPTION = "architecture_from"


@dataclass(frozen=True)
class ComponentConfig:
    """A component with its options. Its code and the checksums of its files are fixed when it is created."""

    component: Component
    options: dict[str, Any]  # the builder's options that differ from their defaults
    settings: dict[str, Any]  # the harness's options that differ from their defaults
    source: BuilderSource | None = field(default=None, compare=False, repr=False)  # None for a built-in component
    files: dict[str, OptionFile] = field(default_factory=dict, compare=False, repr=False)  # by option value
    urls: dict[str, str] = field(default_factory=dict, compare=False, repr=False)  # by downloaded file's path
    bands: tuple[str, ...] = RGB_BANDS  # of the input; not in the fingerprint, since the image digests cover them

    def __post_init__(self) -> None:
        if self.source is None:
            object.__setattr__(self, "source", snapshot_source(self.component))
        files = {}
        if self.component.kind != "dataset":  # a dataset is identified by the pixels and labels that it yields
            for value in (*self.component.fixed.values(), *self.options.values(), *self.settings.values()):
                if str(value) in self.files or _is_file_value(value):
                    files[str(value)] = self.files.get(str(value)) or OptionFile.from_path(Path(str(value)))
        object.__setattr__(self, "files", files)

    @classmethod
    def from_name(cls, kind: str, name: str, **settings: Any) -> "ComponentConfig":
        """Create a config without a builder, for a network that is already built."""
        return cls(Component(kind, name, builder=""), {}, settings)

    def __str__(self) -> str:
        return f"the {self.component.kind} {self.component.name!r}"

    @cached_property
    def fingerprint(self) -> dict[str, Any]:
        """Everything that determines the component's behaviour. Files are identified by content, never by path."""
        return {
            "name": self.component.name,
            "revision": self.component.revision,
            "source": self.source.compute_fingerprint() if self.source else self.component.source_digest,
            "fixed": {name: self._serialize_value(value) for name, value in self.component.fixed.items()},
            "options": {name: self._serialize_value(value) for name, value in self.options.items()},
            "settings": {name: self._serialize_value(value) for name, value in self.settings.items()},
        }

    @property
    def label(self) -> str:
        """The name and the non-default options, as a leaderboard shows them."""
        pairs = []
        for name, value in sorted({**self.options, **self.settings}.items()):
            serialized = self.fingerprint["options" if name in self.options else "settings"][name]
            if name == ARCHITECTURE_OPTION and serialized == self.fingerprint["settings"].get("weights"):
                continue
            if isinstance(value, ComponentConfig):
                nested_label = re.sub(r",(?=\w+=)", ":", value.label)
                pairs.append(f"{name}={nested_label}")
            elif not isinstance(serialized, dict):
                pairs.append(f"{name}={format_option_value(value)}")
            elif serialized:
                pairs.append(f"{name}={Path(value).name}@{serialized['sha256'][:8]}")
        return f"{self.component.name}:{','.join(pairs)}" if pairs else self.component.name

    @property
    def download_urls(self) -> dict[str, str]:
        """The URL of each downloaded file, by its SHA-256. It has no credentials, and is not in the fingerprint."""
        urls = {file.sha256: self.urls[path] for path, file in self.files.items() if path in self.urls}
        for value in self.settings.values():
            if isinstance(value, ComponentConfig):
                urls |= value.download_urls
        return urls

    @property
    def uses_supplied_weights(self) -> bool:
        """Whether the network runs with user-supplied weights, without training."""
        return "weights" in self.settings and "finetune" not in self.settings

    def without_settings(self, *settings: str) -> "ComponentConfig":
        return replace(self, settings={name: value for name, value in self.settings.items() if name not in settings})

    def verify_files(self) -> None:
        """Raise WeedbenchError if a file that an option names no longer has the checksum in the fingerprint."""
        for file in self.files.values():
            if not file.is_unchanged():
                raise WeedbenchError(
                    f"{self}: {file.path} was changed or removed after it was hashed; run again to use its new content"
                )

    def build(self, **harness_arguments: Any) -> Any:
        """Call the builder with the fixed arguments, the options and `harness_arguments`."""
        self.verify_files()
        try:
            with (self.source or BuilderSource(self.component.builder)).open_builder() as builder:
                instance = builder(**self.component.fixed, **self.options, **harness_arguments)
        except WeedbenchError:
            raise
        except Exception as error:
            raise WeedbenchError(f"{self} could not be built: {format_error(error)}") from error
        self.verify_files()
        return instance

    def _serialize_value(self, value: Any) -> Any:
        if isinstance(value, ComponentConfig):
            return value.fingerprint
        if file := self.files.get(str(value)):
            return {"sha256": file.sha256}
        if self.component.kind == "dataset" and _is_file_value(value):
            return {}
        return value if value is None or isinstance(value, bool | int | float | str) else repr(value)


def _is_file_value(value: Any) -> bool:
    return isinstance(value, Path) or (isinstance(value, str) and "." in value and Path(value).is_file())


def snapshot_source(component: Component) -> BuilderSource | None:
    """Read a plugin's source files. Return None for a component that is built in or has no builder."""
    if component.source_digest is not None or not component.builder:
        return None
    try:
        source = BuilderSource(component.builder)
        source.take_snapshot()
    except (OSError, SyntaxError, ValueError) as error:
        message = f"the {component.kind} {component.name!r} could not be loaded: {format_error(error)}"
        raise WeedbenchError(message) from error
    return source


def resolve_component(kind: str, text: str, cache: Path | None = None, /, **overrides: Any) -> ComponentConfig:
    """Resolve `name`, `name:key=value,key=value` or `file.py:builder:key=value`; `overrides` are further options.

    A file that an option names by URL is downloaded to the cache directory `cache`.
    """
    if match := SINGLE_FILE_PATTERN.fullmatch(text):
        component = create_single_file_component(kind, Path(match[1]).expanduser(), match[2] or "build")
        options_text = match[3] or ""
    else:
        name, _, options_text = text.partition(":")
        component = get_registry().get_component(kind, name)
    values = {**parse_options(options_text, f"{kind} {component.name!r}"), **overrides}
    return configure_component(component, snapshot_source(component), values, cache)


def configure_component(
    component: Component, source: BuilderSource | None, values: Mapping[str, Any], cache: Path | None = None
) -> ComponentConfig:
    """Validate and convert the option `values` of a component, whose `snapshot_source` is `source`."""
    error_prefix = f"{component.kind} {component.name!r}"
    try:
        builder_options, accepts_any_option = get_builder_options(component, source)
    except Exception as error:
        raise WeedbenchError(f"the {error_prefix} could not be loaded: {format_error(error)}") from error
    known_options = {option.name: option for option in list_harness_options(component.kind)} | builder_options

    options: dict[str, Any] = {}
    settings: dict[str, Any] = {}
    urls: dict[str, str] = {}
    for name, raw_value in values.items():
        if name not in known_options and not accepts_any_option:
            raise WeedbenchError(f"{error_prefix}: {create_unknown_name_error('option', name, known_options)}")
        option = known_options.get(name, Option(name))
        try:
            if is_url(raw_value) and "Path" in option.annotation and find_task_spec(component.kind):
                download = download_file(raw_value, cache)
                urls[str(download.path)] = download.url
                raw_value = download.path
            value = option.convert(raw_value)
            if option.annotation == "Component" and name not in builder_options and value is not None:
                value = _resolve_nested_component(component.kind, str(value), cache)
        except WeedbenchError as error:
            raise WeedbenchError(f"{error_prefix}: {error}") from None
        if isinstance(value, Path) and not value.exists():
            raise WeedbenchError(f"{error_prefix}: {name}={value}: no such file or directory")
        if option.required or value != option.default:
            is_harness_option = name in known_options and name not in builder_options
            (settings if is_harness_option else options)[name] = value
    if ARCHITECTURE_OPTION in builder_options and "weights" in settings:
        options.setdefault(ARCHITECTURE_OPTION, settings["weights"])
    for name, option in builder_options.items():
        if option.required and name not in options:
            if name == "root" and component.source:
                raise WeedbenchError(
                    f"{error_prefix} needs its directory: --data-root DIR. Get it from {component.source}"
                )
            name = "weights" if name == ARCHITECTURE_OPTION else name
            raise WeedbenchError(f"{error_prefix} needs the option {name}, as in {component.name}:{name}=...")
    return ComponentConfig(component, options, settings, source, urls=urls)


def _resolve_nested_component(kind: str, text: str, cache: Path | None) -> ComponentConfig:
    """Resolve the option value `name:key=value:key=value`. A comma would start the outer component's next option."""
    name, *pairs = re.split(r":(?=\w+=)", text)
    return resolve_component(kind, f"{name}:{','.join(pairs)}" if pairs else name, cache)


def parse_options(text: str, error_prefix: str) -> dict[str, str]:
    """Split `key=value,key=value` into unconverted values. A comma that no `key=` follows is part of a value."""
    values = {}
    for pair in filter(None, re.split(r",\s*(?=\w+\s*=)", text)):
        name, separator, value = (part.strip() for part in pair.partition("="))
        if not separator or name in values:
            raise WeedbenchError(f"{error_prefix}: cannot parse {pair!r}; write each option once, as key=value")
        values[name] = value
    return values
