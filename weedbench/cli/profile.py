"""weedbench profile, and weedbench doctor"""

from typing import Any

import click

import weedbench
from weedbench.cli import common


@click.command()
@click.option("--deblur", metavar="NAME", help="Deblurrer.")
@common.add_model_options(multiple=False)
@click.option("--preprocess", metavar="NAME", help="Applied before the model.")
@common.clahe_option
@click.option("--size", default="1296x966", show_default=True, metavar="WxH", help="Image size.")
@click.option("--classes", type=click.IntRange(1), default=3, show_default=True, help="Class count.")
@common.budget_option
@common.hardware_option
@common.precision_option
@common.json_option
def profile(as_json: bool, **options: Any) -> None:
    """Measure parameters, operations, memory and latency on one image. Needs no dataset and no training.

    The budget matters only for the scale at which a model sees the image.
    """
    from weedbench.results.rows import COST_COLUMNS

    rows = common.to_rows(weedbench.profile(**options))
    if as_json:
        common.print_json(rows)
        return
    pipeline = rows[0]
    timed = f", timed {pipeline['timings']} times" if pipeline["timings"] else ","
    click.echo(
        "One {image_size} image of {measured_on}{timed} on {hardware}, {precision}\n".format(timed=timed, **pipeline)
    )
    common.print_table(rows, ["stage", "name", *COST_COLUMNS])
    click.echo(f"\nMACs count convolutions and matrix products. Not counted: {pipeline['uncounted'] or 'nothing'}")
    if pipeline["latency_problem"]:
        click.echo(f"No latency, since {pipeline['latency_problem']}. Run again when the device is quiet.")
    if pipeline["fast_path_problem"]:
        click.echo(f"Ran without the fast path: {pipeline['fast_path_problem']}")


@click.command()
@common.hardware_option
@common.precision_option
@common.json_option
def doctor(as_json: bool, **options: Any) -> None:
    """Run the operators that networks need on the chosen hardware, forwards and backwards."""
    rows = common.to_rows(weedbench.doctor(**options))
    if as_json:
        common.print_json(rows)
    else:
        click.echo("{hardware}, {precision}\n".format(**rows[0]))
        table = [{**row, "result": "ok" if row["passed"] else "FAILED", "needed by": row["needed_by"]} for row in rows]
        common.print_table(table, ["result", "operator", "needed by", "problem"])
    if not all(row["passed"] for row in rows):
        raise SystemExit(1)
