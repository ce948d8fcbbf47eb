"""The harness knows no component's name. Only the command line may, for its shorthands and help."""

import ast
import re

from tests.support import REPOSITORY_ROOT
from weedbench.plugins.registry import get_registry
from weedbench.task_specs import TASK_SPECS

PACKAGE_DIRECTORY = REPOSITORY_ROOT / "weedbench"
# Names that messages use as ordinary words. They count only as whole literals.
COMMON_WORDS = {"linear", "real", "kernel", "rotation", "timm"}
# Literals that equal a component's name but refer to something else.
HOMONYMS = {
    (PACKAGE_DIRECTORY / "experiment/record_builder.py", "timm"),  # the package whose version is recorded
    (PACKAGE_DIRECTORY / "profiling/operations.py", "linear"),  # the torch operator
    (PACKAGE_DIRECTORY / "backends/onnx/pipeline_model.py", "linear"),  # a mode of ONNX's Resize
    (PACKAGE_DIRECTORY / "metrics/paper_rules.py", "wranet"),  # the paper's scoring rule, a value of --rule
}


def list_string_literals(path):
    """Return the string constants of a module, except its docstrings."""
    nodes = list(ast.walk(ast.parse(path.read_bytes())))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    constants = [node for node in nodes if isinstance(node, ast.Constant) and node not in docstrings]
    return [node.value for node in constants if isinstance(node.value, str)]


def find_component_names(paths):
    """Return each (path, name) where a literal is a built-in component's name, or has it as a word."""
    kinds = ["blur", "preprocess", *(spec.kind for spec in TASK_SPECS.values())]
    components = [component for kind in kinds for component in get_registry().list_components(kind)]
    names = {component.name for component in components if component.source_digest is not None}
    names.discard("none")  # it also means no component at all
    matches = set()
    for path in paths:
        for literal in list_string_literals(path):
            words = set(re.findall(r"[\w-]+", literal)) - COMMON_WORDS
            matches |= {(path, name) for name in names & {literal, *words}}
    return matches


def test_harness_source_names_no_builtin_component():
    paths = set(PACKAGE_DIRECTORY.rglob("*.py")) - set(PACKAGE_DIRECTORY.glob("cli/*.py"))
    assert find_component_names(paths) - HOMONYMS == set()


def test_component_name_search_finds_names_in_literals(tmp_path):
    path = tmp_path / "module.py"
    path.write_text('"""Like unet."""\nprint("clahe", "linear", f"try wranet:width={4}")\n')
    assert find_component_names([path]) == {(path, "clahe"), (path, "linear"), (path, "wranet")}
