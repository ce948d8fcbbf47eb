"""A builder's source code. It is inspected without importing it, so listings and cached runs do not import torch."""

import ast
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from weedbench.errors import WeedbenchError
from weedbench.plugins.isolation import MAIN_MODULE, SITE_DIRECTORY_NAMES, get_private_package
from weedbench.utils.hashing import hash_values

# A module that is not among these, and whose file has not changed since this time, runs the code in its file.
_START_TIME = time.time()
_PREIMPORTED_MODULES = frozenset(sys.modules)


class BuilderSource:
    """The code of the builder `package.module:name` or `path/to/file.py:name`.

    Each file is read once, so the fingerprint and the builder come from the same code, also after pickling.
    """

    def __init__(self, builder: str) -> None:
        self._files: dict[Path, bytes] = {}
        self._hashed_paths: set[Path] = set()  # empty without a snapshot
        self.module, _, self.attribute = builder.rpartition(":")
        self.is_single_file = self.module.endswith(".py")
        if self.is_single_file:
            self.path = Path(self.module)
            self.root = self.path.parent
            self.package = self.path.stem
            return
        self.package = self.module.partition(".")[0]
        spec = find_spec(self.package) if self.package else None
        package_path = next(iter(spec.submodule_search_locations or [spec.origin or ""])) if spec else None
        self.root = Path(package_path or ".").parent
        path = _find_module_file(self.root, self.module) if package_path else None
        if path is None:
            raise WeedbenchError(f"its builder {builder!r} is not 'module:name' of an installed Python module")
        self.path = path

    @property
    def tree(self) -> ast.Module:
        return self._parse_file(self.path)

    def list_missing_imports(self) -> list[str]:
        """List the packages that the module imports unconditionally and that are not installed."""
        packages = {name.partition(".")[0] for node in self.tree.body for name in self._iter_imports(node, self.path)}
        packages -= {"", *sys.modules}
        return sorted(name for name in packages if not _find_module_file(self.root, name) and not find_spec(name))

    def take_snapshot(self) -> None:
        """Read the project files that the builder needs, unless that is done. `open_builder` then runs this code."""
        if self._hashed_paths:
            return
        self._hashed_paths = self._trace_project_imports([self.path])
        # Python also executes the parent packages of these modules, which are not part of the fingerprint.
        parents = {parent for path in self._hashed_paths for parent in path.parents if self.root in parent.parents}
        for parent in parents:
            with suppress(OSError, SyntaxError):
                self._trace_project_imports([parent / "__init__.py"])

    def compute_fingerprint(self) -> str:
        """Hash the module and the project modules that it imports, ignoring comments and formatting."""
        self.take_snapshot()
        return hash_values(sorted(_normalize_code(self._files[path]) for path in self._hashed_paths))

    @contextmanager
    def open_builder(self) -> Iterator[Any]:
        """Import and yield the builder. Call it inside the block, where its dynamic imports find its own modules."""
        if self.is_single_file:
            self.take_snapshot()
        elif not self._hashed_paths or self._import_if_unchanged():
            yield getattr(import_module(self.module), self.attribute)
            return
        package = get_private_package(self.root, self.path, self._files, None if self.is_single_file else self.package)
        with package.expose_modules():
            yield getattr(package.import_module(MAIN_MODULE if self.is_single_file else self.module), self.attribute)

    def _import_if_unchanged(self) -> bool:
        """Import a packaged plugin normally if that runs the snapshot. Return whether all hashed code is imported."""
        if self.package in _PREIMPORTED_MODULES and self.root.name not in SITE_DIRECTORY_NAMES:
            return False
        for path, code in self._files.items():
            if not path.is_file() or path.stat().st_ctime >= _START_TIME or path.read_bytes() != code:
                return False
        import_module(self.module)
        modules = {path: sys.modules.get(self._get_module_name(path)) for path in self._hashed_paths}
        return all(getattr(module, "__file__", None) == str(path) for path, module in modules.items())

    def _get_module_name(self, path: Path) -> str:
        return ".".join(path.relative_to(self.root).with_suffix("").parts).removesuffix(".__init__")

    def _parse_file(self, path: Path) -> ast.Module:
        if path not in self._files:
            self._files[path] = path.read_bytes()
        return _parse_module(self._files[path], path.name)

    def _trace_project_imports(self, paths: Iterable[Path]) -> set[Path]:
        """Read `paths` and the project files that they import transitively, and return all of them."""
        traced_paths = set()
        pending_paths = list(paths)
        while pending_paths:
            path = pending_paths.pop()
            if path not in traced_paths:
                traced_paths.add(path)
                names = [name for node in ast.walk(self._parse_file(path)) for name in self._iter_imports(node, path)]
                files = [_find_module_file(self.root, name) for name in names if self._may_be_project_module(name)]
                pending_paths += [file for file in files if file]
        return traced_paths

    def _may_be_project_module(self, module: str) -> bool:
        package = module.partition(".")[0]
        return package == self.package or not (self.root.name in SITE_DIRECTORY_NAMES or package == "weedbench")

    def _iter_imports(self, node: ast.AST, path: Path) -> Iterator[str]:
        """Yield the absolute names that `node`, a node of the file `path`, may import as modules."""
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = path.relative_to(self.root).parts[: -node.level] if node.level else ()
            module = ".".join([*parents, *filter(None, [node.module])])
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))


def _find_module_file(root: Path, module: str) -> Path | None:
    stem = root.joinpath(*module.split("."))
    return next((path for path in (stem / "__init__.py", Path(f"{stem}.py")) if path.is_file()), None)


@lru_cache(maxsize=256)
def _parse_module(code: bytes, filename: str) -> ast.Module:
    return ast.parse(code, filename)


class _FStringNormalizer(ast.NodeTransformer):
    """Encodes strings nested in f-strings, which `ast.unparse` quotes differently from Python 3.12 on."""

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.FormattedValue:
        self.generic_visit(node)
        if "'" in (code := ast.unparse(node.value)):
            node.value = ast.Name(code.encode().hex())
        return node


@lru_cache(maxsize=256)
def _normalize_code(code: bytes) -> str:
    return ast.unparse(_FStringNormalizer().visit(ast.parse(code)))
