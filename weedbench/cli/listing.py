"""weedbench list"""

import shutil
import textwrap
from pathlib import Path
from typing import Any

import click

from weedbench.cli import common
from weedbench.errors import format_error
from weedbench.plugins.component import list_kinds
from weedbench.plugins.options import get_builder_options, list_harness_options
from weedbench.plugins.registry import get_registry

TOML_DIRECTORIES = {"suite": "suites", "suites": "suites", "hardware": "hardware_profiles"}
COMPONENT_FIELDS = ("kind", "name", "summary", "license", "citation", "source", "revision")


@click.command("list")
@click.argument("kind", required=False)
@common.json_option
def list_components(kind: str | None, as_json: bool) -> None:
    """Show the installed components, with their options and the package that provides each.

    KIND is one kind of component, or `suite` or `hardware`.
    """
    if kind in TOML_DIRECTORIES:
        common.print_rows(_describe_toml_files(TOML_DIRECTORIES[kind]), as_json)
        return
    kinds = list_kinds()
    if kind:
        kinds = [kind if kind in kinds else kind.removesuffix("s")]
    rows_by_kind = {name: _describe_components(name) for name in kinds}
    load_errors = get_registry().load_errors
    if as_json:
        rows = [row for kind_rows in rows_by_kind.values() for row in kind_rows]
        rows += [{"kind": None, "name": None, "origin": origin, "problem": message} for origin, message in load_errors]
        common.print_json(rows)
        return
    for name, rows in rows_by_kind.items():
        _print_components(name, rows, verbose=bool(kind))
    for origin, message in load_errors:
        _print_wrapped("", f"The plugin {origin} did not load: {message}")


def _describe_toml_files(directory_name: str) -> list[dict[str, Any]]:
    """Return each built-in file's name and summary, which is the comment on its first line."""
    paths = sorted((Path(__file__).parents[1] / directory_name).glob("*.toml"))
    return [{"name": path.stem, "summary": path.read_text("utf-8").splitlines()[0].lstrip("# ")} for path in paths]


def _describe_components(kind: str) -> list[dict[str, Any]]:
    registry = get_registry()
    origins = {id(component): origin for component, origin in registry.entries}
    rows = []
    for component in registry.list_components(kind):
        options = ""
        problem = registry.find_problem(component)
        if not problem:
            try:
                options = ", ".join(map(str, get_builder_options(component)[0].values()))
            except Exception as error:
                problem = format_error(error)
        fields = {name: getattr(component, name) for name in COMPONENT_FIELDS}
        rows.append({**fields, "options": options, "origin": origins[id(component)], "problem": problem})
    return rows


def _print_components(kind: str, rows: list[dict[str, Any]], verbose: bool) -> None:
    click.secho(kind, bold=True)
    indent = 4 + max((len(row["name"]) for row in rows), default=0)
    fields = ("options", "license", "citation", "source", "problem") if verbose else ("options", "problem")
    for row in rows:
        _print_wrapped(f"  {row['name']}".ljust(indent), f"{row['summary']} [{row['origin']}]".strip())
        for field in fields:
            if row[field]:
                _print_wrapped(" " * indent, f"{field}: {row[field]}")
    harness_options = list_harness_options(kind)
    if not rows:
        click.echo("  (none installed)")
    elif verbose:
        for option in harness_options:
            _print_wrapped(f"  Any {kind} takes ", f"{option}: {option.help}")
    elif harness_options:
        _print_wrapped("  Each also takes: ", ", ".join(option.name for option in harness_options))
    click.echo()


def _print_wrapped(prefix: str, text: str) -> None:
    wrapper = textwrap.TextWrapper(
        width=max(shutil.get_terminal_size((120, 24)).columns, len(prefix) + 40),
        initial_indent=prefix,
        subsequent_indent=" " * len(prefix),
        break_long_words=False,
        break_on_hyphens=False,
    )
    click.echo(wrapper.fill(text))
