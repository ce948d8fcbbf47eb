"""Write a new plugin package from a template."""

import re
from pathlib import Path
from string import Template

from weedbench.errors import InvalidFileError, WeedbenchError
from weedbench.plugins.registry import get_registry

TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")


def write_package(kind: str, name: str, parent: Path) -> Path:
    """Write a project with one component into a new directory in `parent`, and return that directory."""
    if name in [component.name for component in get_registry().list_components(kind)]:
        raise WeedbenchError(f"a {kind} named {name!r} already exists; choose another name")
    if not re.fullmatch(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*", name) or name == "zoo":
        raise WeedbenchError(f"invalid plugin name {name!r}: use lower-case letters, digits and hyphens, as in my-net")
    if not (TEMPLATE_DIRECTORY / f"{kind}.txt").is_file():
        raise WeedbenchError(f"there is no plugin template for the kind {kind!r}")
    project_directory = parent / f"weedbench-{name}"
    if project_directory.exists():
        raise InvalidFileError(project_directory, "already exists; pass another name or --out")
    package = f"weedbench_{name.replace('-', '_')}"
    output_paths = {"pyproject": "pyproject.toml", "hook": f"{package}/__init__.py", kind: f"{package}/{kind}.py"}
    (project_directory / package).mkdir(parents=True)
    for template_name, path in output_paths.items():
        template = Template((TEMPLATE_DIRECTORY / f"{template_name}.txt").read_text("utf-8"))
        (project_directory / path).write_text(template.substitute(kind=kind, name=name, package=package), "utf-8")
    return project_directory
