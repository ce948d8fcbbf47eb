"""weedbench data check"""

from typing import Any

import click

import weedbench
from weedbench.cli import common
from weedbench.cli.results import records_option
from weedbench.utils.band_names import RGB_BANDS


@click.group()
def data() -> None:
    """Work with datasets."""


@data.command("check")
@click.argument("data", metavar="NAME|PATH")
@common.data_root_option
@click.option("--out", metavar="DIR", help="Output directory for the image grid.  [default: the cache]")
@records_option
@common.cache_option
@common.json_option
def check_data(as_json: bool, **options: Any) -> None:
    """Read every file, list every problem, count the classes and draw an image grid.

    The exit status is 1 if a problem would stop a run. Nothing is written into the dataset's directory.
    """
    report = weedbench.check_data(**options)
    error_count = sum(problem.fatal for problem in report.problems)
    if as_json:
        summary = {
            "dataset": report.dataset,
            **report.splits,
            "errors": error_count,
            "sheet": str(report.sheet) if report.sheet else None,
        }
        problems = [
            {"file": str(problem.file), "line": problem.line, "cause": problem.cause, "fatal": problem.fatal}
            for problem in report.problems
        ]
        common.print_json([summary, *report.classes, *problems])
    else:
        sizes = ", ".join(f"{count} {split}" for split, count in report.splits.items())
        click.echo(f"{report.dataset}: {sum(report.splits.values())} images ({sizes})\n")
        if report.bands != RGB_BANDS:
            click.echo(f"Bands: {', '.join(report.bands)}\n")
        if report.gsd_mm:
            click.echo(f"Ground sampling distance: {report.gsd_mm:g} mm per pixel\n")
        if report.bit_depth:
            click.echo(f"16-bit files are read as {report.bit_depth}-bit data.\n")
        if report.classes:
            common.print_table(report.classes, list(report.classes[0]))
            click.echo("(train, val and test count the images that contain the class)\n")
        for problem in sorted(report.problems, key=lambda problem: problem.fatal):
            click.echo(f"{'error' if problem.fatal else 'note'}: {problem}")
        if report.sheet:
            click.echo(f"Image grid: {report.sheet}")
        noun = "error" if error_count == 1 else "errors"
        click.echo(f"Failed, with {error_count} {noun}." if error_count else "Passed.")
    if error_count:
        raise SystemExit(1)
