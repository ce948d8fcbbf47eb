"""Runs the program in docs/robots.md where only ONNX Runtime, NumPy and the standard library are importable."""

import json
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from tests.support import REPOSITORY_ROOT

PROLOGUE = """
import importlib.util, sys
sys.path.append("packages")
assert not any(map(importlib.util.find_spec, ["torch", "onnx", "weedbench"]))
"""


def run_documented_program(model_path, frame, directory):
    """Return the program's mask and its printed cover by class."""
    program = re.search(r"```python\n(.*?)```", (REPOSITORY_ROOT / "docs/robots.md").read_text("utf-8"), re.DOTALL)[1]
    for name in ("packages", "weeder"):
        (directory / name).mkdir()
    for name in ("numpy", "onnxruntime"):
        (directory / "packages" / name).symlink_to(Path(find_spec(name).origin).parent)
    (directory / "weeder/pipeline.onnx").write_bytes(model_path.read_bytes())
    np.save(directory / "frame.npy", frame)
    command = [sys.executable, "-I", "-S", "-c", f"{PROLOGUE}{program}np.save('mask.npy', mask)"]
    output = subprocess.run(command, cwd=directory, stdout=subprocess.PIPE, check=True).stdout
    return np.load(directory / "mask.npy"), json.loads(output)
