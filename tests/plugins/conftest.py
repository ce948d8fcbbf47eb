import sys

import pytest

from tests.support import files
from weedbench.plugins.registry import get_registry


@pytest.fixture
def install_plugin(tmp_path, monkeypatch):
    """Return a function that registers a module as the entry point of a distribution, as an installer does."""
    site_directory = tmp_path / "site"
    modules = []

    def install(distribution, module, code=None):
        metadata_directory = site_directory / f"{distribution}-1.dist-info"
        files.write_text(metadata_directory / "METADATA", f"Name: {distribution}\nVersion: 1\n")
        files.write_text(metadata_directory / "entry_points.txt", f"[weedbench]\nplugin = {module}\n")
        if code:
            files.write_text(site_directory / f"{module}.py", f"import weedbench\n{code}")
        modules.append(module)
        monkeypatch.syspath_prepend(site_directory)
        get_registry.cache_clear()
        return site_directory / f"{module}.py"

    yield install
    get_registry.cache_clear()
    for module in modules:
        sys.modules.pop(module, None)
