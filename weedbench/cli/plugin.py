"""weedbench plugin new, and weedbench plugin check"""

import shlex
from pathlib import Path

import click

import weedbench
from weedbench.cli import common


@click.group()
def plugin() -> None:
    """Write and check plugins."""


@plugin.command("new")
@click.argument("kind")
@click.argument("name")
@click.option("--out", default=".", metavar="DIR", help="Parent directory of the package.  [default: .]")
def create_plugin(kind: str, name: str, out: str) -> None:
    """Write an installable package with one working component of KIND, called NAME."""
    from weedbench.plugins.scaffold import write_package

    project_directory = write_package(kind, name, Path(out).expanduser())
    quoted_path = shlex.quote(str(project_directory.resolve()))
    click.echo(f"Wrote {project_directory}. Next:\n  pip install -e {quoted_path}\n  weedbench plugin check {name}")


@plugin.command("check")
@click.argument("name", metavar="NAME[:OPTIONS]|FILE.py:BUILDER")
@click.option("--kind", metavar="KIND", help="Required if NAME is ambiguous.  [default for a file: deblurrer]")
@common.json_option
def check_plugin(name: str, kind: str | None, as_json: bool) -> None:
    """Check a component against its contract, and print a hint for each failure."""
    rows = common.to_rows(weedbench.check_plugin(name, kind))
    if as_json:
        common.print_json(rows)
    else:
        for row in rows:
            click.echo(f"{'ok    ' if row['passed'] else 'FAILED'}  {row['check']}")
            if not row["passed"]:
                click.echo(f"          {row['found']}\n          Hint: {row['mend']}")
    if not all(row["passed"] for row in rows):
        raise SystemExit(1)
