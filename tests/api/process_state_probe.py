"""Use the library in this process, and write the process-wide settings before and after to `state.json`."""

import ast
import importlib
import importlib.util
import json
import logging
import os
import sys
import warnings
from pathlib import Path
from unittest.mock import patch

import torch

PACKAGE_DIRECTORY = Path(importlib.util.find_spec("weedbench").origin).parent
MODULE_PATHS = [
    path
    for path in sorted(PACKAGE_DIRECTORY.rglob("*.py"))
    if path.stem != "__main__" and (path.parent / "__init__.py").exists()
]
# Imported by other libraries or by the zoo. They change os.environ, sys.path and the warning filters, respectively.
INDIRECT_DEPENDENCIES = ("torch._dynamo", "onnxruntime.quantization", "scipy.special")
resolved_symbols = []


def import_dependencies():
    """Import each installed third-party module that weedbench imports, since some change settings themselves."""
    names = set(INDIRECT_DEPENDENCIES)
    for path in MODULE_PATHS:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                names.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                names.add(node.module)
    for name in sorted(names):
        package = name.partition(".")[0]
        if package != "weedbench" and importlib.util.find_spec(package):
            importlib.import_module(name)
    assert "weedbench" not in sys.modules


def record_symbol(event, arguments):
    if event == "ctypes.dlsym":
        resolved_symbols.append(arguments[1])


def capture_state():
    cudnn = torch.backends.cudnn
    return {
        "environment": dict(os.environ),
        "sys.path": list(sys.path),
        "warning filters": list(map(repr, warnings.filters)),
        "root logger": [logging.root.level, logging.root.manager.disable, *map(repr, logging.root.handlers)],
        "thread count": torch.get_num_threads(),
        "default dtype": str(torch.get_default_dtype()),
        "cudnn": [cudnn.enabled, cudnn.benchmark, cudnn.deterministic, cudnn.allow_tf32],
        "mallopt": "mallopt" in resolved_symbols,
    }


def main(options):
    with patch("warnings.showwarning"):  # silences the dependencies without touching the filters
        import_dependencies()
    torch.set_num_threads(3)  # differs from the hardware profile's, so that a missing restore is detected
    sys.addaudithook(record_symbol)
    states = {"initial": capture_state()}

    for path in MODULE_PATHS:
        parts = path.relative_to(PACKAGE_DIRECTORY.parent).with_suffix("").parts
        importlib.import_module(".".join(parts).removesuffix(".__init__"))
    states["import"] = capture_state()

    weedbench = sys.modules["weedbench"]
    weedbench.check_data(options["data"])
    states["check_data"] = capture_state()
    (run_id,) = weedbench.run(**options).run
    states["run"] = capture_state()
    weedbench.predict(run_id, "field/images", out="predictions", hardware=options["hardware"])
    states["predict"] = capture_state()
    weedbench.retain_freed_memory()
    states["retain_freed_memory"] = capture_state()
    Path("state.json").write_text(json.dumps(states))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
