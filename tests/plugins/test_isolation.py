"""The code that a config builds is the code that its fingerprint names."""

import importlib
import pickle
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from tests.support import files
from weedbench.plugins import source
from weedbench.plugins.config import resolve_component

PLUGINS = {
    "module": "from blocks import VALUE\ndef build(): return lambda: VALUE",
    "lazy": "def forward():\n    import blocks\n    return blocks.VALUE\ndef build(): return forward",
    "dynamic": "import blocks, importlib\ndef build(): return importlib.import_module('blocks').get_value",
    "nested": "import layers.inner\ndef build(): return lambda: layers.inner.VALUE",
}
PACKAGE_HOOK = """
@weedbench.hookimpl
def weedbench_components():
    return [weedbench.Component("preprocess", "packaged", "{name}.steps:build")]
"""


def write_helper(directory, value):
    files.write_text(directory / "blocks.py", f"VALUE = {value}\ndef get_value(): return VALUE")


def resolve_plugin(directory, code, value):
    write_helper(directory, value)
    files.write_text(directory / "layers/inner.py", "from blocks import VALUE")
    return resolve_component("preprocess", str(files.write_text(directory / "net.py", code)))


@pytest.fixture(params=PLUGINS)
def code(request):
    return PLUGINS[request.param]


@pytest.fixture
def package(install_plugin, tmp_path):
    """Return the directory of an editable package whose `steps.build` lazily imports its `blocks`."""
    name = f"package_{tmp_path.name}"
    directory = install_plugin(name, name).with_suffix("")
    files.write_text(directory / "__init__.py", "import weedbench" + PACKAGE_HOOK.format(name=name))
    files.write_text(directory / "steps.py", PLUGINS["lazy"].replace("import blocks", f"from {name} import blocks"))
    write_helper(directory, 1)
    importlib.invalidate_caches()
    return directory


def test_plugins_with_same_helper_name_run_their_own(code, tmp_path):
    steps = [resolve_plugin(tmp_path / str(value), code, value).build() for value in (1, 2)]
    assert [step() for step in steps] == [1, 2]
    assert "blocks" not in sys.modules


def test_each_config_runs_helper_as_it_was_when_resolved(code, tmp_path):
    first = resolve_plugin(tmp_path, code, 1)
    second = resolve_plugin(tmp_path, code, 2)
    write_helper(tmp_path, 3)
    assert [first.build()(), second.build()(), replace(first, settings={}).build()()] == [1, 2, 1]
    assert first.fingerprint != second.fingerprint
    assert first.fingerprint == resolve_plugin(tmp_path, code, 1).fingerprint


def test_helper_that_caller_imported_is_neither_used_nor_replaced(code, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "blocks", files)
    assert resolve_plugin(tmp_path, code, 1).build()() == 1
    assert sys.modules["blocks"] is files


def test_sibling_does_not_shadow_installed_module(tmp_path):
    files.write_text(tmp_path / "pluggy.py", "raise RuntimeError")
    config = resolve_plugin(tmp_path, "import pluggy\ndef build(): return pluggy", 1)
    assert config.build() is sys.modules["pluggy"]


def test_dynamic_import_outside_fingerprint_is_logged(tmp_path, caplog):
    resolve_plugin(tmp_path, PLUGINS["dynamic"].replace("blocks, ", ""), 1).build()
    assert "add `import blocks`" in caplog.text


@pytest.mark.slow
def test_pickled_config_runs_its_snapshot_after_files_are_removed(tmp_path):
    pickled = pickle.dumps(resolve_plugin(tmp_path / "plugin", PLUGINS["nested"], 7))
    shutil.rmtree(tmp_path / "plugin")
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer).build()())"
    assert int(subprocess.check_output([sys.executable, "-c", script], input=pickled)) == 7


def test_package_edited_after_import_runs_hashed_code(package):
    importlib.import_module(f"{package.name}.blocks")
    first = resolve_component("preprocess", "packaged")
    write_helper(package, 2)
    assert [first.build()(), resolve_component("preprocess", "packaged").build()()] == [1, 2]


def test_lazy_import_of_package_ignores_later_edit(package, monkeypatch):
    monkeypatch.setattr(source, "_START_TIME", float("inf"))  # as if the package were older than the process
    step = resolve_component("preprocess", "packaged").build()
    write_helper(package, 2)
    assert step() == 1


def test_unchanged_package_is_imported_under_its_own_name(package, monkeypatch):
    files.write_text(package / "steps.py", "from .blocks import get_value\ndef build(): return get_value")
    monkeypatch.setattr(source, "_START_TIME", float("inf"))
    assert resolve_component("preprocess", "packaged").build().__module__ == f"{package.name}.blocks"
