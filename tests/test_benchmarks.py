"""The scripts in benchmarks/ take minutes to run, so they are only imported."""

import importlib
from pathlib import Path

import pytest

BENCHMARK_DIRECTORY = Path(__file__).resolve().parents[1] / "benchmarks"
SCRIPT_PATHS = sorted(BENCHMARK_DIRECTORY.glob("*.py"))
EXTRA_MODULES = {"av", "onnx", "onnxruntime", "rasterio", "spandrel", "ultralytics"}


@pytest.mark.slow
@pytest.mark.parametrize("path", SCRIPT_PATHS, ids=lambda path: path.name)
def test_script_is_importable(path, monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARK_DIRECTORY)
    try:
        module = importlib.import_module(path.stem)
    except ModuleNotFoundError as error:
        if error.name not in EXTRA_MODULES:
            raise
        pytest.skip(f"needs {error.name}")
    assert Path(module.__file__) == path
