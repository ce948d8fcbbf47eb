"""Options and output that several commands share."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import click

from weedbench.errors import RowsFailed
from weedbench.results.formatting import Rows, format_text_table
from weedbench.task_specs import list_model_specs

if TYPE_CHECKING:
    import pandas as pd

json_option = click.option("--json", "as_json", is_flag=True, help="Print a JSON list of flat objects.")
cache_option = click.option(
    "--cache", metavar="DIR", help="Cache directory.  [default: $WEEDBENCH_CACHE, or the user's cache]"
)
results_option = click.option(
    "--out", default="leaderboards", show_default=True, metavar="DIR", help="Results directory."
)
data_root_option = click.option("--data-root", metavar="DIR", help="The directory of a named dataset.")
clahe_option = click.option("--clahe", is_flag=True, help="Short for --preprocess clahe.")
budget_option = click.option("--budget", metavar="NAME", help="quick, standard, long or paper.  [default: quick]")
lpips_option = click.option("--lpips", is_flag=True, help="Also score LPIPS. Downloads VGG-16 (553 MB) once.")
metric_option = click.option("--metric", multiple=True, metavar="NAME", help="A further metric; see `list metric`.")
cluster_option = click.option(
    "--cluster", metavar="ADDRESS", help="A Dask scheduler, or slurm:jobs=N,cores=N,memory=16GB,..."
)
dry_run_option = click.option(
    "--dry-run", is_flag=True, help="List the stages, their state and their estimated duration."
)
hardware_option = click.option(
    "--hardware", default="auto", metavar="NAME|FILE", help="See `list hardware`.  [default: cuda if present, else cpu]"
)
precision_option = click.option(
    "--precision",
    default="auto",
    metavar="NAME",
    help="float32, bfloat16, float16 or int8.  [default: bfloat16 where native]",
)


def add_model_options(multiple: bool) -> Callable[[Any], Any]:
    """Return a decorator that adds the model flag of each task."""

    def decorate_command(command: Any) -> Any:
        for spec in reversed(list_model_specs()):
            help_text = f"{spec.kind.capitalize()}."
            command = click.option(f"--{spec.flag}", multiple=multiple, metavar="NAME", help=help_text)(command)
        return command

    return decorate_command


@contextmanager
def defer_row_failures(compute_table: Callable[[], "pd.DataFrame"]) -> Iterator["pd.DataFrame"]:
    """Yield the table of the rows that succeeded, and raise any `RowsFailed` after the block."""
    try:
        table = compute_table()
    except RowsFailed as error:
        yield error.table
        raise
    yield table


def print_run_output(
    compute_table: Callable[[], "pd.DataFrame"],
    print_summary: Callable[[Rows, Mapping[Any, Any]], None],
    *,
    as_json: bool,
    dry_run: bool,
) -> None:
    """Print the table as JSON, as a dry run's estimates, or through `print_summary`, which also gets its `attrs`."""
    with defer_row_failures(compute_table) as table:
        rows = to_rows(table)
        if as_json:
            print_json(rows)
        elif dry_run:
            print_estimates(rows)
        elif rows:
            print_summary(rows, table.attrs)


def to_rows(table: "pd.DataFrame") -> list[dict[str, Any]]:
    return json.loads(table.to_json(orient="records", double_precision=12))


def print_json(rows: Rows) -> None:
    click.echo(json.dumps(rows, indent=1, ensure_ascii=False))


def print_table(rows: Rows, columns: Sequence[str]) -> None:
    click.echo(format_text_table(rows, columns))


def print_rows(rows: Rows, as_json: bool) -> None:
    if as_json:
        print_json(rows)
    elif rows:
        print_table(rows, list(rows[0]))


def print_estimates(rows: Rows) -> None:
    table = [{**row, "estimate": str(timedelta(seconds=row["seconds"])) if row["seconds"] else None} for row in rows]
    print_table(table, ["state", "estimate", "stage"])
    pending_count = sum(row["state"] == "to run" for row in rows)
    duration = timedelta(seconds=sum(row["seconds"] for row in rows))
    click.echo(f"\n{pending_count} of {len(rows)} stages would run, for very roughly {duration} on this machine.")
