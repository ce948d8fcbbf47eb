"""Execute a snapshot of a plugin's source files in a private package, which no other snapshot shares."""

import builtins
import linecache
import logging
import pkgutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import decode_source, find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from weedbench.utils.hashing import hash_values

logger = logging.getLogger(__name__)

SITE_DIRECTORY_NAMES = frozenset({"site-packages", "dist-packages"})
MAIN_MODULE = "__plugin__"  # the name of a single-file plugin in its private package


def get_private_package(root: Path, path: Path, files: Mapping[Path, bytes], package: str | None) -> "PrivatePackage":
    """Return the private package of this snapshot, creating it on first use."""
    digest = hash_values(str(path), {str(file): code.hex() for file, code in files.items()})
    name = f"weedbench_plugin_{digest[:16]}"
    if name not in sys.modules:
        private_package = PrivatePackage(name, root, path, files, package)
        sys.meta_path.insert(0, private_package)  # finds only modules below `name`
        sys.modules[name] = module_from_spec(ModuleSpec(name, private_package, is_package=True))
    return sys.modules[name].__spec__.loader  # type: ignore[union-attr, return-value]


class PrivatePackage(Loader):
    """Imports `root/blocks.py` as `NAME.blocks`, and redirects the plugin's `import blocks` there.

    `files` is the code by path, `path` the builder's file, and `package` its top-level package if it is installed.
    """

    def __init__(self, name: str, root: Path, path: Path, files: Mapping[Path, bytes], package: str | None) -> None:
        self.name = name
        self.root = root
        self.path = path
        self.files = files
        self.own_names = _list_own_names(root, files) | ({package} if package else set())
        self._builtins = {**vars(builtins), "__import__": self._redirect_import}

    def import_module(self, name: str) -> ModuleType:
        return import_module(f"{self.name}.{name}")

    @contextmanager
    def expose_modules(self) -> Iterator[None]:
        """Temporarily give the modules their public names too, for `importlib.import_module` and unpickling."""
        hidden_modules = self._pop_public_modules()
        finder = _AliasFinder(self)
        sys.meta_path.insert(0, finder)
        try:
            yield
        finally:
            sys.meta_path.remove(finder)
            self._pop_public_modules()
            sys.modules.update(hidden_modules)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        prefix, _, module = name.partition(".")
        if prefix != self.name or not module:
            return None
        stem = self.root.joinpath(*module.split("."))
        for file in [self.path] if module == MAIN_MODULE else [stem / "__init__.py", Path(f"{stem}.py")]:
            if file in self.files:
                locations = [str(stem)] if file.parent == stem else None
                return spec_from_file_location(name, file, loader=self, submodule_search_locations=locations)
        spec = PathFinder.find_spec(name, [str(stem.parent)])
        if spec and spec.origin and isinstance(spec.loader, SourceFileLoader):
            message = "%s is imported dynamically, so it is not part of the run id; add `import %s` to %s"
            logger.warning(message, spec.origin, module, self.path.name)
            spec.loader = self
        elif spec is None and any(stem in file.parents for file in self.files):  # a removed namespace package
            return ModuleSpec(name, None, is_package=True)
        return spec

    def exec_module(self, module: ModuleType) -> None:
        """Compile the source directly, since the bytecode cache misses an edit that keeps the size and the mtime."""
        path = Path(module.__file__ or "")
        code = self.files[path] if path in self.files else path.read_bytes()
        # Tracebacks and TorchScript read the source through linecache.
        linecache.cache[str(path)] = (len(code), None, decode_source(code).splitlines(keepends=True), str(path))
        vars(module)["__builtins__"] = self._builtins
        exec(compile(code, path, "exec"), vars(module))

    def _redirect_import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Sequence[str] = (), level: int = 0
    ) -> ModuleType:
        top_level_name = name.partition(".")[0]
        if level or top_level_name not in self.own_names:
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(f"{self.name}.{name}", globals, locals, fromlist)
        return module if fromlist else self.import_module(top_level_name)

    def _pop_public_modules(self) -> dict[str, ModuleType]:
        names = [name for name in list(sys.modules) if name.partition(".")[0] in self.own_names]
        return {name: sys.modules.pop(name) for name in names}


class _AliasFinder(Loader):
    """Resolves a module's public name to the module in a private package."""

    def __init__(self, package: PrivatePackage) -> None:
        self.package = package

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] in self.package.own_names and find_spec(f"{self.package.name}.{name}"):
            return ModuleSpec(name, self)
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = self.package.import_module(module.__name__)


def _list_own_names(root: Path, files: Mapping[Path, bytes]) -> set[str]:
    """List the top-level modules in `root` that belong to the plugin. They never shadow an installed module."""
    if root.name in SITE_DIRECTORY_NAMES:
        return set()
    snapshot_names = {path.relative_to(root).parts[0].removesuffix(".py") for path in files if root in path.parents}
    other_names = {module.name for module in pkgutil.iter_modules([str(root)])} - snapshot_names
    other_names |= {path.name for path in root.glob("*/") if path.is_dir()} - snapshot_names
    names = {name for name in snapshot_names if name.isidentifier() and not _is_installed(name)}
    names |= {name for name in other_names if name.isidentifier() and name not in sys.modules and not find_spec(name)}
    return names - {"weedbench", "__main__"}


def _is_installed(name: str) -> bool:
    site_directories = [entry for entry in sys.path if Path(entry).name in SITE_DIRECTORY_NAMES]
    return name in sys.stdlib_module_names or PathFinder.find_spec(name, site_directories) is not None
