"""weedbench score"""

import json
from typing import Any

import click

import weedbench
from weedbench.cli import common
from weedbench.cli.results import records_option


@click.command()
@click.option("--data", required=True, metavar="NAME|PATH", help="The dataset that holds the ground truth.")
@common.data_root_option
@click.option("--predictions", required=True, metavar="DIR", help="Masks, boxes (YOLO, COCO or CSV) or images.")
@click.option("--task", metavar="NAME", help="masks, boxes or restored.  [default: inferred from the files]")
@click.option("--split", metavar="NAME", help="train, val, test or all.  [default: the dataset's test split, else all]")
@click.option("--rule", default="weedbench", show_default=True, metavar="NAME", help="Or wranet, or deblurweedseg.")
@click.option(
    "--encoding",
    metavar="NAME",
    help="labels, indices (masks), from-0 or from-1 (boxes).",
)
@common.metric_option
@common.lpips_option
@records_option
@common.cache_option
@common.json_option
def score(as_json: bool, **options: Any) -> None:
    """Score another program's masks, boxes or restored images. Masks and boxes need only the labels."""
    rows = common.to_rows(weedbench.score(**options))
    if as_json:
        common.print_json(rows)
        return
    (row,) = rows
    click.echo(
        f"{row['dataset']}: {row['task']} of {row['test_images']} images ({row['split']}), by the {row['rule']} rule\n"
    )
    scores = {name: value for name, value in row.items() if isinstance(value, float)}
    name_width = max(map(len, scores), default=0)
    for name, value in scores.items():
        click.echo(f"{name:<{name_width}}  {value:.6f}")
    if "confusion" in row:
        click.echo()
        _print_confusion_matrix(row["classes"].split(", "), json.loads(row["confusion"]))


def _print_confusion_matrix(classes: list[str], matrix: list[list[int]]) -> None:
    """Print each count with its fraction of the true class."""
    rows = []
    for true_class, counts in zip(classes, matrix, strict=False):
        total = max(sum(counts), 1)
        row = {"truth \\ predicted": true_class}
        for predicted_class, count in zip(classes, counts, strict=False):
            row[f" {predicted_class}"] = f"{count:,} ({count / total:.1%})"  # the space avoids known column formats
        rows.append(row)
    common.print_table(rows, list(rows[0]))
