"""The benchmark's tracks as tables of the page, and their Pareto charts as files."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from matplotlib.figure import Figure

from weedbench.errors import WeedbenchError
from weedbench.reporting.assets import ChartExporter
from weedbench.reporting.charts import use_chart_style
from weedbench.reporting.pareto import draw_pareto_chart, list_points
from weedbench.reporting.tables import Column, PageTable, build_columns, build_cost_columns
from weedbench.results.benchmark import DEBLURRING_TRACK, PIPELINE_TRACK
from weedbench.results.benchmark_columns import flatten_entries
from weedbench.results.benchmark_layout import LEGEND, build_track_tables
from weedbench.results.benchmark_table import BenchmarkTable
from weedbench.results.entries import Entry
from weedbench.results.entry_scores import CLASS_SCORE_PREFIX
from weedbench.results.formatting import find_nonempty_columns
from weedbench.utils.files import write_atomically

TRACK_DESCRIPTIONS = {
    PIPELINE_TRACK: "Any pipeline, trained once for each dataset.",
    DEBLURRING_TRACK: "A deblurrer before the frozen reference segmenter.",
}
EXPORTED_COSTS = ("macs", "memory_mib", "latency_ms")
CHART_DPI = 130


def build_track_table(benchmark: BenchmarkTable, track: str) -> PageTable | None:
    """Lay out the entries of `track` that have a complete dataset, if any. Conditions and classes start hidden."""
    entries = [entry for entry in benchmark.list_track(track) if entry.dataset_scores]
    if not entries:
        return None
    flat_rows = {row["entry"]: row for row in flatten_entries(benchmark)}
    rows = [flat_rows[entry.id] | _collect_intervals(entry) for entry in entries]
    (table,) = build_track_tables(benchmark, rows)
    datasets = list(benchmark.conditions)
    condition_keys = [f"{dataset}/{name}" for dataset in datasets for name in benchmark.conditions[dataset]]
    class_prefixes = tuple(f"{dataset}/{CLASS_SCORE_PREFIX}" for dataset in datasets)
    class_keys = [key for key in rows[0] if key.startswith(class_prefixes)]

    def build_group(group: str, keys: Sequence[str], is_visible: bool) -> list[Column]:
        return [replace(column, group=group, is_visible=is_visible) for column in build_columns(table, keys)]

    hardware_names = [name for name in benchmark.hardware_profiles if any(name in entry.costs for entry in entries)]
    columns = [
        *build_group("Score", ["rank", "name", "miou", "interval_low"], True),
        *build_group("Datasets", datasets, True),
        *build_group("Conditions", condition_keys, False),
        *build_group("Classes", class_keys, False),
        *build_group("Score", ["n"], True),
        *build_cost_columns([entry.costs for entry in entries], hardware_names),
        *build_group("Details", find_nonempty_columns(rows, ["entry", "missing"]), False),
    ]
    return PageTable(f"{track.capitalize()} track", columns, hardware_names, f"{TRACK_DESCRIPTIONS[track]} {LEGEND}")


def save_benchmark_chart(
    benchmark: BenchmarkTable, path: Path, track: str = PIPELINE_TRACK, cost: str = "macs", hardware: str | None = None
) -> None:
    """Save the Pareto chart of a track as PNG. `cost` is `macs`, `params`, `memory_mib` or `latency_ms`."""
    if not (table := build_track_table(benchmark, track)):
        raise WeedbenchError(f"the {track} track has no entry with a complete dataset")
    column = table.find_column(cost, benchmark.find_hardware_profile(hardware))
    with use_chart_style():
        if not (figure := column and _draw_track_chart(benchmark, table, column)):
            raise WeedbenchError(f"no ranked entry of the {track} track has a value of {cost}")
        with write_atomically(path) as temporary_path:
            figure.savefig(temporary_path, format="png", dpi=CHART_DPI)


def export_track_charts(exporter: ChartExporter, benchmark: BenchmarkTable, table: PageTable) -> None:
    """Save the score against the MACs, and against the memory and latency on each hardware."""
    for column in table.columns:
        if column.key in EXPORTED_COSTS and (figure := _draw_track_chart(benchmark, table, column)):
            exporter.save_chart(figure, f"benchmark {table.title} {column.key} {column.hardware or ''}".strip())


def _draw_track_chart(benchmark: BenchmarkTable, table: PageTable, cost_column: Column) -> Figure | None:
    """Return None if no entry has both a score and this cost."""
    (score_column,) = (column for column in table.columns if column.key == "miou")
    if not (points := list_points(table.row_names, score_column, cost_column)):
        return None
    title = f"Benchmark v{benchmark.version}, {table.title.lower()}. Filled points form the Pareto front."
    cost_label = f"{cost_column.heading} per {benchmark.cost_dataset} image"
    if cost_column.hardware:
        cost_label += f" on {cost_column.hardware}"
    return draw_pareto_chart(points, title, cost_label, "pooled mIoU, with its 95% interval")


def _collect_intervals(entry: Entry) -> dict[str, tuple[float, float] | None]:
    conditions = {"/".join(key): estimate for key, estimate in entry.condition_scores.items()}
    estimates = {"miou": entry.score, **entry.dataset_scores, **conditions}
    return {f"{key}/interval": estimate.interval for key, estimate in estimates.items() if estimate}
