"""Resolve a dataset's name or path, and build the dataset."""

import math
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from weedbench.cache.store import get_cache_directory
from weedbench.data.band_selection import select_bands
from weedbench.data.bit_depth import apply_bit_depth
from weedbench.data.dataset import Dataset
from weedbench.data.sample import IGNORE
from weedbench.data.scan import ScanCache
from weedbench.errors import WeedbenchError
from weedbench.plugins.config import ComponentConfig, resolve_component
from weedbench.plugins.registry import get_registry
from weedbench.utils.band_names import format_band_names, parse_band_names
from weedbench.utils.hashing import hash_values

_current_cache: ContextVar[Path | None] = ContextVar("current_cache", default=None)


def get_download_directory(name: str) -> Path:
    """Return the directory in which a dataset's builder may store its downloads.

    Args:
        name: The name of the subdirectory, usually the dataset's.

    Returns:
        A path inside the cache of the current run. It may not exist yet.
    """
    return get_cache_directory(_current_cache.get()) / "downloads" / name


def resolve_dataset(data: str | Path, root: str | Path | None = None, **options: Any) -> ComponentConfig:
    """Resolve `data`: a dataset's name, or the path of a directory or TOML file, followed by any options."""
    text = str(data)
    name = text.partition(":")[0]
    components = get_registry().list_components("dataset")
    path_readers = [component for component in components if component.reads_paths]
    is_component = isinstance(data, str) and (
        name.endswith(".py") or any(component.name == name for component in components)
    )
    if not is_component and path_readers:
        path, _, options_text = (text, "", "") if Path(text).expanduser().exists() else text.rpartition(":")
        if Path(path or text).expanduser().exists():
            if root is not None:
                raise WeedbenchError(f"{path} is already a path; --data-root applies only to a named dataset")
            return resolve_component("dataset", f"{path_readers[0].name}:{options_text}", root=path, **options)
        if len(Path(name).parts) > 1 or Path(name).suffix:
            raise WeedbenchError(f"{text}: no such file or directory")
    if root is not None:
        options["root"] = root
    return resolve_component("dataset", text, **options)


def load_dataset(config: ComponentConfig, cache: Path | None = None) -> Dataset:
    """Build a dataset. With `cache`, its downloads and its scan are stored in that directory."""
    token = _current_cache.set(cache)
    try:
        dataset = config.build()
    finally:
        _current_cache.reset(token)
    if not isinstance(dataset, Dataset):
        raise WeedbenchError(f"{config}: its builder must return a weedbench.Dataset")
    if len(dataset.classes) > IGNORE and any(sample.mask_source is not None for sample in dataset.entries):
        raise WeedbenchError(f"{config}: masks can have at most {IGNORE} classes")
    dataset.name = dataset.name or config.label
    dataset.get_class_roles()  # validates class_roles
    if dataset.gsd_mm is not None and not (isinstance(dataset.gsd_mm, int | float) and 0 < dataset.gsd_mm < math.inf):
        raise WeedbenchError(f"{dataset.name}: gsd_mm must be a number above 0, got {dataset.gsd_mm!r}")
    apply_bit_depth(dataset, cache)
    if "bands" in config.settings:
        select_bands(dataset, parse_band_names(config.settings["bands"]))
        if dataset.name != config.label:
            dataset.name += f"{',' if ':' in dataset.name else ':'}bands={format_band_names(dataset.bands)}"
    if cache is not None:
        values = [
            str(value.resolve() if isinstance(value, Path) else value)
            for value in (config.options | config.settings).values()
        ]
        path = cache / "survey" / f"{hash_values(config.component.name, values)[:32]}.json"
        dataset.scan_cache = ScanCache(path, hash_values(config.fingerprint))
    return dataset
