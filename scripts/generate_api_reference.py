"""Write docs/api.md from the docstrings: python scripts/generate_api_reference.py"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import griffe

REPOSITORY_ROOT = Path(__file__).parents[1]
PAGE = REPOSITORY_ROOT / "docs/api.md"
HEADER = """# API reference

<!-- Generated from the docstrings by scripts/generate_api_reference.py. Do not edit. -->

Import every name from `weedbench`, except `Pipeline` and `Prediction`, which are return types, and the schemas, which
describe JSON files. [Running](running.md#from-python) and [Plugins](plugins.md) have examples. In the signatures,
`Pixels` is a uint8 NumPy array, and `Names` is a component, a list of components or None."""
MAX_SIGNATURE_LENGTH = 100

# The exported names of each section, by the modules that define them. All others are in the last section.
EXPORT_SECTIONS = {
    "Functions": ("api", "backends"),
    "Errors": ("errors",),
    "Plugin protocols": ("plugins.protocols",),
    "Training": ("training",),
    "Datasets and schemes": ("data",),
    "Plugin utilities": ("",),
}
# The types that are not exported, as paths below `weedbench`. The types of their fields are included too.
TYPE_SECTIONS = {
    "Deployed pipelines": ("deployment.pipeline.Pipeline", "deployment.prediction.Prediction"),
    "Record schema": ("results.schema.Record", "results.schema.ImageMetadata"),
    "Bundle schema": ("deployment.schema.BundleManifest",),
}
SECTION_TITLES = {"parameters": "Arguments", "other parameters": "Keyword arguments"}


def collect_sections() -> dict[str, list[Any]]:
    """Return the griffe objects of each section, by its title."""
    package = griffe.load("weedbench", search_paths=[REPOSITORY_ROOT], try_relative_path=False)
    sections: dict[str, list[Any]] = {title: [] for title in EXPORT_SECTIONS | TYPE_SECTIONS}
    for name in sorted(map(str, package.exports), key=str.lower):
        member = package[name].final_target
        path = member.path.removeprefix("weedbench.")
        title = next(title for title, prefixes in EXPORT_SECTIONS.items() if path.startswith(prefixes))
        sections[title].append(member)
    documented_paths: set[str] = set()
    for title, paths in TYPE_SECTIONS.items():
        for path in paths:
            sections[title] += walk_types(package[path], documented_paths, follow_fields=title.endswith("schema"))
    return sections


def walk_types(cls: griffe.Class, visited_paths: set[str], follow_fields: bool) -> Iterator[griffe.Class]:
    """Yield `cls` and, with `follow_fields`, the weedbench classes in its field annotations, each once."""
    if cls.path in visited_paths:
        return
    visited_paths.add(cls.path)
    yield cls
    for field in cls.attributes.values() if follow_fields else ():
        for name in field.annotation.iterate(flat=True) if field.annotation else ():
            if isinstance(name, griffe.ExprName) and name.canonical_path.startswith("weedbench."):
                target = cls.modules_collection[name.canonical_path]
                if target.is_class:
                    yield from walk_types(target, visited_paths, follow_fields)


def resolve_default(default: Any, function: griffe.Function) -> Any:
    """Replace the name of a module constant with its value."""
    if isinstance(default, griffe.ExprName) and default.canonical_path.startswith("weedbench."):
        return function.modules_collection[default.canonical_path].value
    return default


def format_signature(name: str, function: griffe.Function) -> str:
    """Format the signature as a code block, with one parameter per line if it is long."""
    kind = griffe.ParameterKind
    parameters = [parameter for parameter in function.parameters if parameter.name != "self"]
    parts = []
    for parameter in parameters:
        if parameter.kind is kind.keyword_only and not any(part.startswith("*") for part in parts):
            parts.append("*")
        prefix = {kind.var_positional: "*", kind.var_keyword: "**"}.get(parameter.kind, "")
        annotation = f": {parameter.annotation}" if parameter.annotation else ""
        default = f" = {resolve_default(parameter.default, function)}" if parameter.default and not prefix else ""
        parts.append(f"{prefix}{parameter.name}{annotation}{default}")
    if positional_count := sum(parameter.kind is kind.positional_only for parameter in parameters):
        parts.insert(positional_count, "/")
    result = f" -> {function.returns}" if function.returns and function.name != "__init__" else ""
    signature = f"{name}({', '.join(parts)}){result}"
    if len(signature) > MAX_SIGNATURE_LENGTH:
        signature = "\n".join([f"{name}(", *(f"    {part}," for part in parts), f"){result}"])
    return f"```text\n{signature}\n```"


def format_item(label: str | None, description: str) -> str:
    text = " ".join(description.split())
    return f"- {label}: {text}" if label else f"- {text}"


def format_docstring(member: Any) -> Iterator[str]:
    """Yield the Markdown blocks of a Google-style docstring."""
    if member.docstring is None:
        return
    for section in member.docstring.parse("google", returns_multiple_items=False):
        kind = section.kind.value
        if kind == "text":
            yield section.value
            continue
        yield f"**{SECTION_TITLES.get(kind, kind.capitalize())}**"
        yield "\n".join(format_item(format_label(kind, item), item.description) for item in section.value)


def format_label(section_kind: str, item: Any) -> str | None:
    if section_kind == "raises":
        return f"`{item.annotation}`"
    if section_kind == "attributes" and item.annotation:
        return f"`{item.name}` (`{item.annotation}`)"
    return f"`{item.name}`" if item.name else None


def format_member(member: Any, show_constructor: bool) -> Iterator[str]:
    """Yield the Markdown blocks of a function, a constant, or a class with its documented public members."""
    yield f"### {member.name}"
    if member.is_function:
        yield format_signature(member.name, member)
    elif member.is_attribute:
        yield f"```text\n{member.name} = {member.value}\n```"
    elif show_constructor and "__init__" in member.members:
        yield format_signature(member.name, member["__init__"])
    elif show_constructor:
        yield f"```text\nclass {member.name}({', '.join(map(str, member.bases))})\n```"
    yield from format_docstring(member)
    for name, child in member.members.items():
        if child.is_alias or not child.docstring or (name.startswith("_") and name not in ("__init__", "__call__")):
            continue
        if name != "__init__":
            yield f"#### `{member.name}.{name}`"
            yield format_signature(name, child) if child.is_function else f"Type: `{child.annotation}`"
        yield from format_docstring(child)


def render_page() -> str:
    blocks = [HEADER]
    sections = collect_sections()
    index = ["| Section | Names |", "|---|---|"]
    for title, members in sections.items():
        names = ", ".join(f"`{member.name}`" for member in members)
        index.append(f"| [{title}](#{title.lower().replace(' ', '-')}) | {names} |")
    blocks.append("\n".join(index))
    for title, members in sections.items():
        blocks.append(f"## {title}")
        for member in members:
            blocks += format_member(member, show_constructor=title in EXPORT_SECTIONS)
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render_page(), "utf-8")
