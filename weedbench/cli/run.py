"""weedbench run"""

import shlex
from collections.abc import Mapping
from typing import Any

import click

import weedbench
from weedbench.cli import common
from weedbench.data.scheme import describe_variants
from weedbench.results.formatting import Rows
from weedbench.task_specs import TASK_SPECS, TaskSpec, get_task_spec

CONDITION_COLUMNS = ("dataset", "training_dataset", "folds", "blur", "model", "preprocess", "budget", "seed")
COST_COLUMNS = ("macs", "gpu_memory_mib", "peak_memory_mib", "latency_ms")
MAX_CLASS_COLUMNS = 5


@click.command()
@click.option("--deblur", multiple=True, metavar="NAME", help="Deblurrer: NAME, NAME:key=value,... or FILE.py:builder.")
@common.add_model_options(multiple=True)
@click.option("--data", multiple=True, metavar="NAME|PATH", help="Dataset, directory or TOML file.  [default: demo]")
@common.data_root_option
@click.option("--folds", type=int, metavar="K", help="Cross-validate: test every image once, in K trainings.")
@click.option("--test-data", multiple=True, metavar="NAME|PATH", help="Score on the test split of another dataset.")
@click.option("--test-data-root", metavar="DIR", help="The directory of a named --test-data.")
@click.option("--class-map", metavar="OLD=NEW,...", help="Rename or merge classes, so that --test-data matches --data.")
@click.option("--blur", multiple=True, metavar="NAME", help="Blur.  [default: trajectory]")
@click.option("--scheme", multiple=True, metavar="TRAIN-TEST", help="[default: the WRA-Net paper's five]")
@click.option("--preprocess", multiple=True, metavar="NAME", help="Applied before the model, in training and testing.")
@common.clahe_option
@common.budget_option
@click.option("--steps", type=int, metavar="N", help="Train each network for N steps, overriding the budget.")
@click.option("--seed", multiple=True, type=click.IntRange(0, 2**32), metavar="N", help="Training seed.  [default: 0]")
@click.option("--select", is_flag=True, help="Test only the model that validates best, retrained on train and val.")
@click.option("--joint", is_flag=True, help="Train the deblurrer and the model together.")
@common.metric_option
@common.lpips_option
@click.option("--suite", metavar="NAME|FILE", help="Runs from a TOML file; see `list suite`. Flags override it.")
@common.hardware_option
@common.precision_option
@common.cluster_option
@common.results_option
@click.option("--save-predictions", metavar="DIR", help="Write the scored images and predictions into DIR/RUN.")
@click.option("--tensorboard", metavar="DIR", help="Log training curves and sample images for TensorBoard.")
@common.cache_option
@click.option("--retime", is_flag=True, help="Measure the cost again, also of rows that are recorded already.")
@common.dry_run_option
@common.json_option
def run(as_json: bool, **options: Any) -> None:
    """Train, restore, predict, score and profile, and add the rows to a leaderboard.

    Without a model, only image quality is scored. Repeat a flag to sweep it, or sweep an option as in
    --deblur 'wranet:case=[1,2,3]'.
    """

    def print_summary(rows: Rows, attrs: Mapping[Any, Any]) -> None:
        for task in dict.fromkeys(row["task"] for row in rows):
            task_rows = [row for row in rows if row["task"] == task]
            _print_results(task_rows, get_task_spec(task), attrs["metric_columns"], attrs["as_captured_datasets"])
        _print_next_steps(rows, options)

    common.print_run_output(
        lambda: weedbench.run(**options), print_summary, as_json=as_json, dry_run=options["dry_run"]
    )


def _print_results(rows: Rows, task: TaskSpec, metric_columns: list[str], as_captured_datasets: list[str]) -> None:
    from weedbench.results.layout import QUALITY_COLUMNS, find_varying_columns

    rows = [
        {**row, "scheme": row["scheme"] and describe_variants(row["scheme"], row["dataset"] in as_captured_datasets)}
        for row in rows
    ]
    first = rows[0]
    conditions = [name for name in CONDITION_COLUMNS if any(row.get(name) not in (None, "none") for row in rows)]
    varying_columns = find_varying_columns(rows, conditions)
    constants = [name for name in conditions if name not in varying_columns]
    click.echo(f"\n{', '.join(f'{name} {first[name]}' for name in constants)}")
    click.echo(f"{first['hardware']}, {first['precision']}\n")
    prefix = task.class_score_prefix
    class_columns = [name for name, value in first.items() if prefix and name.startswith(prefix) and value is not None]
    columns = [
        *varying_columns,
        "scheme",
        "deblurrer",
        *(["joint"] if any(row["joint"] for row in rows) else []),
        *find_varying_columns(rows, ["pretrained"]),
        task.score,
        *task.secondary_scores[:1],
        *(class_columns if len(class_columns) <= MAX_CLASS_COLUMNS else []),
        *QUALITY_COLUMNS,
        *metric_columns,
        *(["restoration_artifacts"] if any(row.get("restoration_artifacts") for row in rows) else []),
        *COST_COLUMNS,
    ]
    common.print_table(rows, columns)
    click.echo()
    if task.predicts_classes and len({row["board"] for row in rows}) == 1:
        _print_deblurring_gain(rows, task.score)


def _print_deblurring_gain(rows: Rows, score: str) -> None:
    blurred_rows = [row for row in rows if row["test_photos"] == "blurred" and row[score] is not None]
    blurred_rows.sort(key=lambda row: -row[score])
    restored = next((row for row in blurred_rows if row["deblurrer"] != "none"), None)
    baseline = next((row for row in blurred_rows if row["deblurrer"] == "none"), None)
    if restored and baseline:
        text = f"Best on blurred images: {restored[score]:.3f} with deblurring, {baseline[score]:.3f} without"
        if restored["latency_ms"] and baseline["latency_ms"]:
            text += f"; {restored['latency_ms']:,.0f} against {baseline['latency_ms']:,.0f} ms per image"
        click.echo(f"{text}.\nTo test the difference: weedbench compare {restored['run']} {baseline['run']}")


def _print_next_steps(rows: Rows, options: dict[str, Any]) -> None:
    from weedbench.results.store import ResultStore

    store = ResultStore.from_path(options["out"])
    last_run = rows[-1]["run"]
    if rows[0]["budget"].startswith("quick"):
        click.echo("The quick budget is a smoke test. For a comparison, use --budget standard and several seeds.")
    for path in dict.fromkeys(store.get_table_path(row["dataset"], row["task"]) for row in rows):
        click.echo(f"Leaderboard: {path}")
    if (figure_path := store.get_figure_directory(last_run) / "overview.png").exists():
        click.echo(f"Figure:      {figure_path}")
    arguments = [last_run, "IMAGES", "--out", "DIR"]
    if options["out"] != "leaderboards":
        arguments += ["--records", options["out"]]
    if options["cache"]:  # it holds the paths of single-file plugins
        arguments += ["--cache", options["cache"]]
    click.echo(f"Use a row:   weedbench predict {shlex.join(arguments)}")
    if all(row["synthetic"] for row in rows):
        click.echo("\nThese images are synthetic, so the scores say nothing about real fields. For real data:")
        click.echo(f"  weedbench run {shlex.join([*_list_pipeline_arguments(options), '--data', 'cwfid'])}")


def _list_pipeline_arguments(options: dict[str, Any]) -> list[str]:
    """Repeat the flags that apply to a dataset with masks and boxes."""
    network_flags = [spec.flag for spec in TASK_SPECS.values() if spec.has_spatial_labels or not spec.predicts_classes]
    flags = [*network_flags, "preprocess", "scheme", "blur"]
    arguments = [word for flag in flags for value in options.get(flag, ()) for word in (f"--{flag}", value)]
    arguments += [f"--{flag}" for flag in ("clahe", "select", "joint") if options[flag]]
    return [*arguments, "--suite", options["suite"]] if options["suite"] else arguments
