"""Lookup of the single-file plugins of an earlier run. A path comes from the user or the cache, never from a record."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from weedbench.errors import WeedbenchError
from weedbench.plugins.component import Component
from weedbench.plugins.config import SINGLE_FILE_PATTERN, snapshot_source
from weedbench.plugins.local_files import find_recorded_path, get_plugin_key
from weedbench.plugins.registry import create_single_file_component
from weedbench.plugins.source import BuilderSource


@dataclass(frozen=True)
class PluginFile:
    component: Component

    @property
    def path(self) -> Path:
        return Path(self.component.builder.rpartition(":")[0])

    def read_source(self) -> BuilderSource | None:
        """Return the plugin's source without importing it, or None if its file is missing."""
        return snapshot_source(self.component) if self.path.is_file() else None


def find_explicit_plugin(plugins: Sequence[str], kind: str, name: str) -> Component | None:
    """Return the component called `name` among `plugins`, the FILE.py:builder values of --plugin."""
    for plugin in plugins:
        match = SINGLE_FILE_PATTERN.fullmatch(plugin)
        if match is None or match[3]:
            raise WeedbenchError(
                f"--plugin {plugin}: expected FILE.py:builder without options, which come from the run"
            )
        component = create_single_file_component(kind, Path(match[1]).expanduser(), match[2] or "build")
        if component.name == name:
            return component
    return None


def find_recorded_plugin(cache_directory: Path, kind: str, name: str, digest: str) -> PluginFile | None:
    """Return the file that had the source `digest` when the user ran it with this cache. It may have changed since."""
    builder = find_recorded_path(cache_directory, get_plugin_key({"name": name, "source": digest}))
    return PluginFile(Component(kind, name, builder)) if builder else None


def format_plugin_flag(name: str) -> str:
    """Return the --plugin flag for the single-file plugin `name`, with a placeholder for its directory."""
    stem, _, builder = name.partition(".")
    return f"--plugin PATH/{stem}.py:{builder or 'build'}"
