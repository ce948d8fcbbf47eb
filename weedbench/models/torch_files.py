"""Files that `torch.save` wrote. Whatever their pickle names is replaced by a placeholder, never imported or called."""

import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import torch
from torch._utils import IMPORT_MAPPING, NAME_MAPPING

LEGACY_PICKLE_COUNT = 4  # a file that is not a zip archive starts with three header pickles, then the content


class Placeholder(list[Any]):
    """Replaces a pickled object. It is a list because torch's loader appends items only to lists."""

    __hash__ = object.__hash__  # type: ignore[assignment]
    is_mapping = False
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        type(self).is_mapping = True


class _MappingPlaceholder:
    """Replaces a mapping class with `OrderedDict`, since torch's loader sets items only in built-in mappings."""

    def __new__(cls, *arguments: Any) -> Any:
        return OrderedDict()


class _GlobalScanner(pickle.Unpickler):
    """Finds the globals of a pickle, and which of them are mappings. Every global resolves to a placeholder."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, encoding="utf-8")
        self.placeholders: dict[str, type[Placeholder]] = {}

    def find_class(self, module: str, name: str) -> Any:
        module, name = NAME_MAPPING.get((module, name), (IMPORT_MAPPING.get(module, module), name))  # Python 2 names
        return self.placeholders.setdefault(f"{module}.{name}", type("Placeholder", (Placeholder,), {}))

    def persistent_load(self, persistent_id: Any) -> None:
        return None


def read_torch_file(path: Path) -> Any:
    """Read a file with torch's weights-only loader. Objects other than tensors and containers become placeholders."""
    try:
        placeholders = _scan_globals(path)
    except Exception:  # a corrupt pickle can raise any exception type; torch's loader reports the cause
        placeholders = {}
    # Given a path instead of a file object, torch.load would choose the format by its suffix.
    with _replace_safe_globals(placeholders), path.open("rb") as file:
        return torch.load(file, "cpu", weights_only=True)


def _scan_globals(path: Path) -> dict[str, type[Placeholder]]:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            root_directory = archive.namelist()[0].partition("/")[0]
            with archive.open(f"{root_directory}/data.pkl") as member:
                return _scan_pickle(member)
    with path.open("rb") as file:
        return [_scan_pickle(file) for _ in range(LEGACY_PICKLE_COUNT)][-1]


def _scan_pickle(file: IO[bytes]) -> dict[str, type[Placeholder]]:
    scanner = _GlobalScanner(file)
    scanner.load()
    return scanner.placeholders


@contextmanager
def _replace_safe_globals(placeholders: dict[str, type[Placeholder]]) -> Iterator[None]:
    """Replace the caller's allowlist with `placeholders`. torch's own allowlist takes precedence over both."""
    entries = [(_MappingPlaceholder if value.is_mapping else value, name) for name, value in placeholders.items()]
    previous_entries = torch.serialization.get_safe_globals()
    torch.serialization.clear_safe_globals()
    try:
        with torch.serialization.safe_globals(list(entries)):
            yield
    finally:
        torch.serialization.add_safe_globals(previous_entries)
