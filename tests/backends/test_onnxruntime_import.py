import os
import sys

import pytest

from weedbench.utils.extras import import_onnxruntime


@pytest.fixture
def import_stub(tmp_path, monkeypatch):
    """Return an uncached `import_onnxruntime` that imports a stub, which records the telemetry variable."""
    (tmp_path / "onnxruntime.py").write_text("import os\nvalue = os.environ.get('ORT_DISABLE_TELEMETRY')\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)  # makes monkeypatch remove the stub afterwards
    del sys.modules["onnxruntime"]
    return import_onnxruntime.__wrapped__


def test_telemetry_is_disabled_during_import(import_stub, monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "0")
    assert import_stub().value == "1"


@pytest.mark.parametrize("value", [None, "0"])
def test_import_restores_environment(value, import_stub, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    if value is not None:
        monkeypatch.setenv("ORT_DISABLE_TELEMETRY", value)
    import_stub()
    assert os.environ.get("ORT_DISABLE_TELEMETRY") == value
