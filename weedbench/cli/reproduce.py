"""weedbench reproduce"""

from typing import Any

import click

import weedbench
from weedbench.cli import common
from weedbench.cli.deployment import plugin_option
from weedbench.cli.results import records_option
from weedbench.results.formatting import Rows


@click.command()
@click.argument("run")
@records_option
@click.option("--data", metavar="PATH", help="The dataset's directory or TOML file, if the cache does not know it.")
@click.option("--test-data", metavar="PATH", help="The same for the test dataset of a run with --test-data.")
@plugin_option
@click.option("--tolerance", type=float, default=1e-6, show_default=True, help="The largest difference that agrees.")
@click.option("--hardware", metavar="NAME|FILE", help="See `list hardware`.  [default: like the record's]")
@click.option("--precision", metavar="NAME", help="float32, bfloat16, float16 or int8.  [default: the record's]")
@common.cluster_option
@common.cache_option
@common.dry_run_option
@common.json_option
def reproduce(as_json: bool, **options: Any) -> None:
    """Train and score a row again from its record, and say whether the scores agree.

    RUN is an id from `weedbench leaderboard`. No cached stage or saved weights are used, and the records are not
    changed. The exit status is 0 only if every score agrees.
    """
    rows = common.to_rows(weedbench.reproduce(**options))
    if as_json:
        common.print_json(rows)
    elif options["dry_run"]:
        common.print_estimates(rows)
    else:
        for run in dict.fromkeys(row["run"] for row in rows):
            _print_outcome([row for row in rows if row["run"] == run], options["tolerance"])
    if not options["dry_run"] and not all(row["agrees"] for row in rows):
        raise SystemExit(1)


def _print_outcome(rows: Rows, tolerance: float) -> None:
    """Print the main score and those that differ, and then the conditions that have changed."""
    main = rows[0]
    differing_count = sum(not row["agrees"] for row in rows)
    numeric_columns = ["recorded", "reproduced", "difference"]
    table = [
        {"score": row["score"], **{name: None if row[name] is None else f"{row[name]:.6f}" for name in numeric_columns}}
        for row in rows
        if row is main or not row["agrees"]
    ]
    click.echo()
    common.print_table(table, ["score", *numeric_columns])
    if differing_count:
        click.echo(f"\n{main['run']}: {differing_count} of {len(rows)} scores differ by more than {tolerance:g}.")
    else:
        click.echo(f"\n{main['run']}: all {len(rows)} scores agree within {tolerance:g}.")
    if main["differences"]:
        click.echo("\n  ".join(["Changed since the record:", *main["differences"].splitlines()]))
    elif differing_count:
        click.echo("No recorded condition has changed: a component is not deterministic, or the record was edited.")
