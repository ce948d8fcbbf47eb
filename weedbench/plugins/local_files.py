"""The paths of a run's single-file plugins and option files, kept in the cache because records store no paths."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from weedbench.cache.store import read_checksummed, write_checksummed
from weedbench.plugins.config import ComponentConfig
from weedbench.plugins.options import format_option_value
from weedbench.utils.hashing import hash_values


def record_local_files(cache: Path, configs: Iterable[ComponentConfig]) -> None:
    """Store each single-file plugin's path under its plugin key, and each option file's under its SHA-256."""
    paths = {}
    for config in configs:
        if config.source and config.source.is_single_file:
            paths[get_plugin_key(config.fingerprint)] = config.component.builder
        paths |= {file.sha256: str(file.path.resolve()) for file in config.files.values()}
    for key, path in paths.items():
        if find_recorded_path(cache, key) != path:
            write_checksummed(_get_index_file(cache, key), path)


def record_dataset_path(cache: Path, name: str, config: ComponentConfig) -> None:
    """Store the `--data` argument of a dataset that was given by its path alone."""
    if config.component.reads_paths and config.options.keys() == {"root"}:
        path = str(Path(config.options["root"]).resolve())
        if find_dataset_path(cache, name) != path:
            write_checksummed(_get_index_file(cache, f"dataset {name}"), path)


def find_dataset_path(cache: Path, name: str) -> str | None:
    return find_recorded_path(cache, f"dataset {name}")


def record_dataset_options(cache: Path, name: str, digests: Mapping[str, str], config: ComponentConfig) -> None:
    """Store the component and the options of an installed dataset, under its name and the `digests` of a record."""
    if not (config.source and config.source.is_single_file):
        values = {**config.options, **config.settings}
        options = {key: format_option_value(value) for key, value in values.items()}
        write_checksummed(_get_index_file(cache, hash_values(name, digests)), [config.component.name, options])


def find_dataset_options(cache: Path, name: str, digests: Mapping[str, str]) -> tuple[str, dict[str, str]] | None:
    return read_checksummed(_get_index_file(cache, hash_values(name, digests)))


def get_plugin_key(fingerprint: dict[str, str]) -> str:
    return f"{fingerprint['name']}@{fingerprint['source']}"


def find_recorded_path(cache: Path, key: str) -> str | None:
    return read_checksummed(_get_index_file(cache, key))


def _get_index_file(cache: Path, key: str) -> Path:
    return cache / "places" / f"{hash_values(key)}.json"
