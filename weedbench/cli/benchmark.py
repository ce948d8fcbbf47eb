"""weedbench benchmark"""

from typing import Any

import click

import weedbench
from weedbench.cli import common


def _parse_data_roots(
    context: click.Context, parameter: click.Parameter, values: tuple[str, ...]
) -> str | dict[str, str] | None:
    if all("=" in value for value in values):
        return {name: directory for name, _, directory in (value.partition("=") for value in values)}
    if len(values) > 1:
        raise click.BadParameter("expected one DIR, or NAME=DIR for each dataset")
    return values[0]


@click.command()
@click.option("--seg", metavar="NAME", help="Segmenter: NAME, NAME:key=value,... or FILE.py:builder.")
@click.option("--deblur", metavar="NAME", help="Deblurrer. Without --seg, it enters the deblurring track.")
@click.option("--preprocess", metavar="NAME", help="Applied before the segmenter, in training and testing.")
@click.option("--train", metavar="VARIANT", help="augmented, sharp, blurred, mixed or restored.  [default: augmented]")
@click.option("--joint", is_flag=True, help="Train the deblurrer through the segmenter; with --train restored, both.")
@click.option("--seed", multiple=True, type=click.IntRange(0, 2**32), metavar="N", help="Training seed.  [default: 0]")
@click.option("--data", multiple=True, metavar="NAME", help="Run only this dataset.  [default: all]")
@click.option(
    "--data-root",
    multiple=True,
    callback=_parse_data_roots,
    metavar="NAME=DIR|DIR",
    help="A dataset's directory, or one with a subdirectory for each.  [default: download]",
)
@click.option("--weights", metavar="DIR", help="The published reference segmenters.  [default: the clone's weights]")
@click.option("--cost/--no-cost", default=True, help="Measure the cost, with the device to itself.  [default: cost]")
@click.option("--cost-only", is_flag=True, help="Only add this hardware's cost to the named recorded entry, or to all.")
@click.option("--retime", is_flag=True, help="Measure the cost again.")
@click.option("--plugin", multiple=True, metavar="FILE.py:builder", help="With --cost-only, a single-file plugin.")
@click.option("--figures/--no-figures", default=True, help="Draw sample images for the report.  [default: figures]")
@common.hardware_option
@common.precision_option
@common.cluster_option
@common.results_option
@common.cache_option
@common.dry_run_option
@common.json_option
def benchmark(as_json: bool, **options: Any) -> None:
    """Run a pipeline or a deblurrer through the benchmark, and show its rank.

    It trains each network once per dataset, and tests it in every condition. Run it again to resume, or to add seeds
    or datasets.
    """
    common.print_run_output(
        lambda: weedbench.benchmark(**options),
        lambda rows, attrs: click.echo(f"\n{attrs['standing'].rstrip()}"),
        as_json=as_json,
        dry_run=options["dry_run"],
    )
