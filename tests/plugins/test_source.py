import importlib.util
import sys

import pytest

from tests.support import files
from weedbench import WeedbenchError
from weedbench.plugins.config import resolve_component
from weedbench.plugins.source import BuilderSource


def compute_fingerprint(path, code):
    return BuilderSource(f"{files.write_text(path, code)}:build").compute_fingerprint()


def build_plugin(directory, code):
    return resolve_component("preprocess", str(files.write_text(directory / "plugin.py", code))).build()


def test_fingerprint_covers_imported_sibling(tmp_path):
    fingerprints = set()
    for width in (1, 2):
        files.write_text(tmp_path / "sibling.py", f"WIDTH = {width}")
        fingerprints.add(compute_fingerprint(tmp_path / "net.py", "from sibling import WIDTH\ndef build(): ..."))
    assert len(fingerprints) == 2


def test_fingerprint_ignores_comments_and_formatting(tmp_path):
    expected = compute_fingerprint(tmp_path / "net.py", "def build(): return 1")
    assert compute_fingerprint(tmp_path / "net.py", "def build():\n    return (1)  # comment") == expected


def test_fingerprint_is_independent_of_python_version(tmp_path):
    code = """def build(names): return f"of {','.join(names):>9}"\n"""
    fingerprint = compute_fingerprint(tmp_path / "net.py", code)
    assert fingerprint.startswith("6857ca574a84")  # the same on Python 3.11, 3.12 and 3.13
    assert compute_fingerprint(tmp_path / "net.py", code.replace(",", ";")) != fingerprint


@pytest.mark.parametrize(
    "code",
    [
        "from {name} import VALUE\ndef build(): return lambda: VALUE",
        "import importlib\nVALUE = importlib.import_module('{name}').VALUE\ndef build(): return lambda: VALUE",
        "def build():\n    import {name}\n    return lambda: {name}.VALUE",
        "def forward():\n    import {name}\n    return {name}.VALUE\ndef build(): return forward",
    ],
    ids=["module", "dynamic", "builder", "forward"],
)
def test_plugin_imports_sibling_without_changing_sys_path(code, tmp_path):
    name = f"sibling_{tmp_path.name}"
    files.write_text(tmp_path / f"{name}.py", "VALUE = 7")
    original_path = list(sys.path)
    assert build_plugin(tmp_path, code.format(name=name))() == 7
    assert sys.path == original_path


def test_sibling_package_imports_lazily(tmp_path):
    files.write_text(
        tmp_path / "lazy_package/layers.py", "def read():\n    import lazy_leaf\n    return lazy_leaf.VALUE"
    )
    files.write_text(tmp_path / "lazy_leaf.py", "VALUE = 7")
    assert build_plugin(tmp_path, "def build():\n    from lazy_package.layers import read\n    return read")() == 7


def test_unimported_sibling_stays_unimportable(tmp_path):
    files.write_text(tmp_path / "unrelated_script.py", "")
    build_plugin(tmp_path, "def build(): return 'unrelated'")
    assert importlib.util.find_spec("unrelated_script") is None


def test_failed_import_restores_sys_path(tmp_path):
    original_path = list(sys.path)
    with pytest.raises(WeedbenchError, match="ZeroDivisionError"):
        build_plugin(tmp_path, "1 / 0\ndef build(): ...")
    assert sys.path == original_path
