"""The best pipeline for each dataset."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from weedbench.results.benchmark_columns import flatten_components, flatten_cost, flatten_estimate
from weedbench.results.benchmark_layout import COST_COLUMNS
from weedbench.results.benchmark_table import BenchmarkTable
from weedbench.results.formatting import Rows, Table, omit_upper_bounds
from weedbench.results.ranking import get_ranking_group
from weedbench.results.rows import Row
from weedbench.task_specs import RESTORATION

BEST_COLUMNS = ("dataset", "run", "name", "miou", "interval_low", "ties", *COST_COLUMNS)


def select_best_entries(table: BenchmarkTable, entry_ids: Collection[str], profile: str | None) -> list[dict[str, Any]]:
    """Return a row for each dataset, with the best of the entries `entry_ids` in either track."""
    rows = []
    for dataset, names in table.conditions.items():
        candidates = [entry for entry in table.entries if entry.id in entry_ids and dataset in entry.dataset_scores]
        if not candidates:
            continue
        best, *others = sorted(candidates, key=lambda entry: -entry.dataset_scores[dataset].value)
        score = best.dataset_scores[dataset]
        records = best.records[dataset, names[0]]
        rows.append(
            {
                "dataset": dataset,
                "run": records[0].run,
                "track": best.track,
                "entry": best.id,
                "name": best.pipeline_label,
                **flatten_estimate(score),
                "ties": sum((score - other.dataset_scores[dataset]).is_within_noise for other in others),
                "n": len(records),
                **flatten_cost(best, profile),
                **flatten_components(best),
            }
        )
    return rows


def build_best_table(table: BenchmarkTable, rows: Rows, columns: Sequence[str] | None = None) -> Table:
    return Table(
        title=f"Benchmark v{table.version}: the best pipeline for each dataset",
        rows=rows,
        columns=omit_upper_bounds(columns or BEST_COLUMNS),
        name=f"benchmark v{table.version} best",
        optional_columns=() if columns else ("ties", "macs", "interval_low", "memory_mib"),
    )


def select_dataset_rows(best_rows: Sequence[Row], all_rows: Sequence[Row]) -> list[Row]:
    """Keep one of `best_rows` for each dataset: that of its main ranking group, as counted in `all_rows`.

    Scores of different groups are not comparable. The main group has a model, blurred test images and the most rows.
    """
    row_counts = Counter(map(get_ranking_group, all_rows))

    def get_priority(row: Row) -> tuple[Any, ...]:
        group = get_ranking_group(row)
        return row.task != RESTORATION.name, row.input_variant != "sharp", row_counts[group], group, row.main_score

    rows_by_dataset = {row.dataset: row for row in sorted(best_rows, key=get_priority)}
    return [rows_by_dataset[dataset] for dataset in sorted(rows_by_dataset)]
