"""Plugins as the documentation and the example package present them."""

import json
import os
import re
import subprocess
import sys

import pytest

import weedbench
from tests.support import REPOSITORY_ROOT, SMALL_DEMO, files


def test_harness_does_not_name_zoo_package():
    paths = (REPOSITORY_ROOT / "weedbench").rglob("*.py")
    assert not [path for path in paths if "weedbench_zoo" in path.read_text("utf-8")]


def test_plugins_import_only_public_api():
    private_import = re.compile(r"^\s*(from|import) weedbench\.", re.MULTILINE)
    paths = (REPOSITORY_ROOT / "plugins").rglob("*.py")
    assert not [path for path in paths if private_import.search(path.read_text("utf-8"))]


@pytest.mark.slow
def test_tutorial_plugins_pass_checks_and_run(tmp_path, monkeypatch, run):
    tutorial = (REPOSITORY_ROOT / "docs/plugins.md").read_text("utf-8")
    for filename, code in re.findall(r"```python\n# (\S+)\n(.*?)```", tutorial, re.DOTALL):
        files.write_text(tmp_path / filename, code)
    monkeypatch.chdir(tmp_path)
    assert weedbench.check_plugin("mynet.py:build").passed.all()
    assert weedbench.check_plugin("recipe.py:build").passed.all()
    assert list(run(deblur="mynet.py:build:width=4").deblurrer) == ["none", "mynet:width=4"]


@pytest.mark.slow
def test_installed_wheel_and_example_plugin_produce_leaderboard_row(tmp_path):
    def run_python(*arguments, **options):
        command = [sys.executable, *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    site_directory = tmp_path / "site"
    run_python("-m", "build", "--no-isolation", "--outdir", tmp_path, REPOSITORY_ROOT)
    install = ["-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation", "--target", site_directory]
    run_python(*install, next(tmp_path.glob("*.whl")))
    assert not list(site_directory.glob("*example*"))
    run_python(*install, REPOSITORY_ROOT / "plugins/example")
    environment = {**os.environ, "PYTHONPATH": str(site_directory)}
    assert str(tmp_path) in run_python("-c", "import weedbench_zoo; print(weedbench_zoo.__file__)", env=environment)
    arguments = f"run --deblur dilated --seg unet:width=4 --scheme sharp-restored --steps 2 --data {SMALL_DEMO}"
    (row,) = json.loads(run_python("-m", "weedbench", *arguments.split(), "--json", env=environment))
    assert row["deblurrer"] == "dilated"
    assert row["timings"] >= 3 or row["latency_problem"]
    assert row["run"] in next((tmp_path / "leaderboards").glob("*.csv")).read_text()
