"""The commands `leaderboard`, `compare` and `report`."""

from typing import Any

import click

import weedbench
from weedbench.cli import common
from weedbench.results.terminal import get_terminal_width


def _parse_filters(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    filters = {}
    for value in values:
        has_metric_suffix = "@" in value.partition("=")[0]  # such a column name may contain `=`
        column, separator, pattern = value.rpartition("=") if has_metric_suffix else value.partition("=")
        if not separator:
            raise click.BadParameter(f"expected COLUMN=VALUE, as in dataset=cwfid, but got {value!r}")
        filters[column.strip()] = pattern
    return filters


records_option = click.option(
    "--records", default="leaderboards", show_default=True, metavar="DIR", help="The result directory to read."
)
where_option = click.option(
    "--where",
    multiple=True,
    callback=_parse_filters,
    metavar="COLUMN=VALUE",
    help="Keep matching rows; * is a wildcard.",
)


@click.command()
@records_option
@click.option("--all", "show_all", is_flag=True, help="Show every ordinary row, in one table for each test condition.")
@click.option("--benchmark", is_flag=True, help="Show every entry of the benchmark, also with --where, --json or CSV.")
@where_option
@click.option("--hardware", metavar="TEXT", help="Show the memory and latency of the profile whose name contains TEXT.")
@click.option("--max-latency", type=float, metavar="MS", help="Maximum median latency per image.")
@click.option("--max-memory", type=float, metavar="MIB", help="Maximum peak memory.")
@click.option("--best", is_flag=True, help="Keep the best pipeline for each dataset; with --all, for each table.")
@click.option("--per-seed", is_flag=True, help="One row per seed, instead of mean, standard deviation and n.")
@click.option("--columns", metavar="A,B,...", help="The columns to show, in this order; --format csv lists all.")
@click.option("--sort", metavar="COLUMN", help="Order each table by this column, best first.")
@click.option("--quoted/--no-quoted", default=True, help="Also show scores quoted from papers.  [default: quoted]")
@click.option("--format", "output_format", type=click.Choice(["text", "markdown", "latex", "csv"]), default="text")
@click.option("--merge", multiple=True, metavar="DIR", help="First add the records of another result directory.")
@click.option("--rebuild", is_flag=True, help="First regenerate the CSVs from the records.")
@click.option("--check", is_flag=True, help="Only verify the scores, the CSVs and the benchmark's entries.")
@common.json_option
def leaderboard(
    records: str,
    show_all: bool,
    benchmark: bool,
    as_json: bool,
    quoted: bool,
    output_format: str,
    merge: tuple[str, ...],
    rebuild: bool,
    check: bool,
    **options: Any,
) -> None:
    """Print, filter, merge or export the results.

    It shows the benchmark if the records have an entry. --all, --where, --per-seed, --json and --format csv show the
    ordinary rows instead.
    """
    from weedbench.results.leaderboard import find_inconsistencies, update_leaderboard
    from weedbench.results.query import Query
    from weedbench.results.selection import load_records, require_records
    from weedbench.results.store import ResultStore
    from weedbench.results.views import LeaderboardView

    if show_all and benchmark:
        raise click.UsageError("--all and --benchmark select different tables; pass one of them")
    for source in merge:
        added_count, existing_count = weedbench.merge(source, records=records)
        click.echo(f"{source}: {added_count} records added, {existing_count} already present", err=True)
    store = ResultStore.from_path(records)
    if rebuild or check:
        require_records(store)
    if rebuild:
        update_leaderboard(store)
    if check:
        from weedbench.checks.submissions import find_protocol_violations

        if inconsistencies := [*find_inconsistencies(store), *find_protocol_violations(store)]:
            raise weedbench.WeedbenchError("\n".join(inconsistencies))
        click.echo("Every score matches its per-image statistics, every CSV the records, and every entry the protocol.")
        return

    view = LeaderboardView(load_records(store), Query(**options), output_format, quoted, get_terminal_width())
    if as_json:
        common.print_json(view.list_flat_rows(benchmark))
    elif benchmark:
        click.echo(view.format_benchmark(), nl=False)
    else:
        click.echo(view.format_rows() if show_all else view.format_default(), nl=False)


@click.command()
@click.argument("a")
@click.argument("b")
@click.option("--score", metavar="COLUMN", help="The score to compare.  [default: the score that ranks the task]")
@records_option
@common.json_option
def compare(as_json: bool, **options: Any) -> None:
    """Test whether A and B differ, with a paired bootstrap over the test images.

    Each is the id of a run (r...), or of a pipeline with all its seeds (p...), or the id (e...) or name of an entry
    of the benchmark. A unique prefix of an id is sufficient.
    """
    from weedbench.results.entry_comparison import format_entry_comparison
    from weedbench.results.selection import is_record_id

    rows = common.to_rows(weedbench.compare(**options))
    if as_json:
        common.print_json(rows)
    elif is_record_id(options["a"]):
        _print_row_comparison(rows[0])
    else:
        click.echo(format_entry_comparison(rows))


def _print_row_comparison(row: dict[str, Any]) -> None:
    click.echo("{conditions}\nA: {label_a}\nB: {label_b}".format(**row))
    click.echo("{score}: A {a:.4f} (n={seeds_a}), B {b:.4f} (n={seeds_b}); A - B = {difference:+.4f}".format(**row))
    if row["note"]:
        click.echo(row["note"])
    if row["low"] is None:
        click.echo(f"With {row['photos']} source images there is no interval: treat the difference as within noise.")
        return
    click.echo("95% interval over {photos} source images: {low:+.4f} to {high:+.4f}".format(**row))
    if row["within_noise"]:
        click.echo("The difference is within noise.")
    else:
        better_side = "A" if (row["difference"] > 0) == row["higher_is_better"] else "B"
        direction = "higher" if row["higher_is_better"] else "lower"
        click.echo(f"{better_side} is {direction}, and so better, by more than the sampling noise.")
    if min(row["seeds_a"], row["seeds_b"]) == 1:
        click.echo("With one seed, the interval excludes the variance between training runs.")


@click.command()
@records_option
@where_option
@click.option("--out", default="report.html", show_default=True, metavar="FILE", help="The HTML file to write.")
@click.option("--figures", metavar="DIR", help="Also save each chart in this directory, as PNG and PDF.")
def report(**options: Any) -> None:
    """Write a self-contained HTML page of tables, charts and example images."""
    click.echo(weedbench.report(**options))
