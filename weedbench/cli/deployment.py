"""weedbench predict, and weedbench export"""

import shlex
from pathlib import Path
from typing import Any

import click

import weedbench
from weedbench.cli import common
from weedbench.cli.results import records_option

plugin_option = click.option(
    "--plugin", multiple=True, metavar="FILE.py:builder", help="A single-file plugin of the run that moved or changed."
)


@click.command()
@click.argument("run")
@click.argument("images", nargs=-1, required=True)
@click.option("--out", required=True, metavar="DIR", help="Output directory. A second call resumes.")
@click.option("--min-score", type=click.FloatRange(0, 1), help="Minimum score of a detection.  [default: 0.25]")
@click.option("--probabilities", is_flag=True, help="Also write a segmenter's probability map of each class.")
@click.option(
    "--gsd-mm", type=float, metavar="N", help="Millimetres per pixel of the inputs.  [default: a raster's own]"
)
@click.option(
    "--spray-cell-size", type=float, metavar="METRES", help="Write each raster's prescription map, with such cells."
)
@click.option(
    "--spray-threshold", type=float, metavar="FRACTION", help="Spray cells with more weed cover.  [default: 0]"
)
@click.option("--spray-margin", type=float, metavar="METRES", help="Also spray cells this close to them.  [default: 0]")
@click.option("--frame-stride", type=int, metavar="N", help="Predict every Nth frame of a video.  [default: 1]")
@click.option("--file-bands", metavar="A,B,...", help="All bands of a multi-band file that does not name them.")
@click.option(
    "--bit-depth", type=int, metavar="N", help="Bits that 16-bit files use.  [default: the run's, or detected]"
)
@plugin_option
@common.hardware_option
@common.precision_option
@records_option
@common.cache_option
@common.json_option
def predict(as_json: bool, **options: Any) -> None:
    """Apply a run's whole pipeline to your images, GeoTIFF orthomosaics and videos.

    RUN is an id from `weedbench leaderboard`, or a directory from `weedbench export`. IMAGES are files or directories.
    """
    with common.defer_row_failures(
        lambda: weedbench.predict(**{name: value for name, value in options.items() if value is not None})
    ) as table:
        rows = common.to_rows(table)
        if as_json:
            common.print_json(rows)
        elif completed_rows := [row for row in rows if not row["error"]]:
            _print_totals(completed_rows, table.attrs["network_kinds"])
            _print_output_names(Path(options["out"]))


def _print_totals(rows: list[dict[str, Any]], network_kinds: list[str]) -> None:
    from weedbench.tasks import load_task

    click.echo()
    if image_rows := [row for row in rows if row.get("frames") is None]:  # a video's row has means per frame
        position_count = sum(row["latitude"] is not None for row in image_rows)
        click.echo(f"Images completed: {len(image_rows)}, of which {position_count} have a position")
        for kind in network_kinds:
            for line in load_task(kind).format_totals(image_rows):
                click.echo(f"  {line}")
    for row in rows:
        if description := _describe_input(row):
            click.echo(f"{row['photo']}: {description}")


def _describe_input(row: dict[str, Any]) -> str | None:
    """Describe the row of a video or a raster."""
    if row.get("frames") is not None:
        return f"{row['frames']:,.0f} frames at {row['frames_per_second']:.1f} frames per second"
    if row.get("treated_ha") is not None:
        return (
            f"spray {row['treated_ha']:.4g} of {row['area_ha']:.4g} ha in cells of {row['spray_cell_size']:g} m, "
            f"which saves {row['herbicide_saved']:.1%} of the herbicide"
        )
    return None if row.get("area_ha") is None else f"{row['area_ha']:.4g} ha with data"


def _print_output_names(output_directory: Path) -> None:
    names = sorted(path.name for path in output_directory.expanduser().glob("[!.]*"))
    click.echo(f"In {output_directory}: {', '.join(names)}")


@click.command()
@click.argument("run")
@click.option("--out", metavar="DIR", help="A new directory for the bundle.  [default: bundles/RUN]")
@click.option("--onnx/--no-onnx", default=True, help="Also write each network as an ONNX model.  [default: onnx]")
@plugin_option
@records_option
@common.cache_option
@common.json_option
def export(as_json: bool, **options: Any) -> None:
    """Write a run's pipeline as a bundle, which `predict` takes on any machine, offline and without a cache.

    A segmentation pipeline also gets pipeline.onnx, one model from a uint8 frame to a class mask.
    """
    from weedbench.deployment.bundle import BUNDLE_FILENAME, read_manifest

    directory = weedbench.export(**options)
    manifest = read_manifest(directory)
    onnx_errors = {
        step.onnx: ", ".join(f"{check['relative_error']:.0e} at {check['size']}" for check in step.checks)
        for step in manifest.steps
        if step.checks is not None
    }
    paths = [directory / name for name in (BUNDLE_FILENAME, *manifest.files)]
    rows = [
        {"file": str(path), "mib": round(path.stat().st_size / 2**20, 3), "off_torch_by": onnx_errors.get(path.name)}
        for path in paths
    ]
    common.print_rows(rows, as_json)
    if not as_json:
        click.echo(f"\nCopy the directory, then: weedbench predict {shlex.quote(str(directory))} IMAGES --out DIR")
