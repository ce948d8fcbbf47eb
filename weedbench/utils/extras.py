"""Imports of optional dependencies, and of those that read or change the environment."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from types import ModuleType

from weedbench.errors import WeedbenchError

ONNX_MODULES = ("onnxruntime", "onnx", "onnxscript")
TELEMETRY_VARIABLE = "ORT_DISABLE_TELEMETRY"


def require_extra(extra: str, feature: str, *modules: str) -> None:
    """Raise `WeedbenchError` unless the `modules` of `extra`, which `feature` needs, are installed."""
    if missing := [name for name in modules if not find_spec(name)]:
        raise WeedbenchError(
            f'{feature} needs {", ".join(missing)}: install weedbench with its extra, as in ".[{extra}]"'
        )


def require_onnx(*modules: str) -> None:
    """Raise `WeedbenchError` unless `modules`, by default all those of the onnx extra, are installed."""
    require_extra("onnx", "ONNX", *(modules or ONNX_MODULES))


@contextmanager
def restore_environment_variable(name: str) -> Iterator[None]:
    """Undo any change to the environment variable `name` when the block ends."""
    previous_value = os.environ.get(name)
    try:
        yield
    finally:
        if previous_value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = previous_value


@cache
def import_onnxruntime() -> ModuleType:
    """Import ONNX Runtime with its telemetry disabled, leaving `os.environ` unchanged.

    ONNX Runtime reads `ORT_DISABLE_TELEMETRY` when it initializes, during the import, and keeps the result for the
    lifetime of the process. `disable_telemetry_events()` would come after the first event.
    """
    with restore_environment_variable(TELEMETRY_VARIABLE):
        os.environ[TELEMETRY_VARIABLE] = "1"
        import onnxruntime
    return onnxruntime
