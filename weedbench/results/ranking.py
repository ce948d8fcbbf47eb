"""Ranking of rows, and their aggregation over seeds. Accuracy is pooled over hardware; cost never is."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import groupby

from msgspec.structs import replace

from weedbench.results.identity import get_training_seed
from weedbench.results.rows import CostSummary, Row
from weedbench.results.statistics import compute_pipeline_interval

MEASURED_COST_FIELDS = ("gpu_memory_mib", "peak_memory_mib", "latency_ms", "latency_p95_ms")
HARDWARE_FIELDS = ("hardware", "cost", "image_size", "measured_on", "latency_problem", "fast_path", "fast_path_problem")


def get_ranking_group(row: Row) -> tuple[str, ...]:
    """Return the key of the rows that rank together: those with the same board and input variant."""
    return row.dataset, row.task, row.blur, row.budget, row.board, row.input_variant


def rank_rows(rows: Sequence[Row]) -> list[Row]:
    """Sort `rows` by ranking group and descending main score. Rows without that score are last, with no rank."""
    sorted_rows = sorted(
        rows, key=lambda row: (get_ranking_group(row), math.inf if row.main_score is None else -row.main_score, row.run)
    )
    return [
        replace(row, rank=None if row.main_score is None else rank)
        for _, group in groupby(sorted_rows, get_ranking_group)
        for rank, row in enumerate(group, 1)
    ]


def select_best_rows(rows: Sequence[Row], per_hardware: bool = False) -> list[Row]:
    """Select the row of rank 1 in each ranking group, or in each ranking group and hardware."""
    groups = _group_rows(rows, lambda row: (get_ranking_group(row), row.hardware if per_hardware else None))
    return [row for group in groups for row in rank_rows(group) if row.rank == 1]


def deduplicate_seeds(rows: Sequence[Row]) -> list[Row]:
    """Return one row per pipeline and seed, with the scores of its newest run."""
    groups = _group_rows(rows, lambda row: (row.pipeline, get_training_seed(row.records[0])))
    return _attach_costs([(_select_newest(runs), runs) for runs in groups])


def aggregate_seeds(rows: Sequence[Row]) -> list[Row]:
    """Return one row per pipeline, with the means over its seeds and each score's sample standard deviation."""
    groups = _group_rows(sorted(rows, key=lambda row: row.seeds), lambda row: row.pipeline)
    return _attach_costs([(_average_scores(runs), runs) for runs in groups])


def expand_hardware(rows: Sequence[Row]) -> list[Row]:
    """Repeat each row for every hardware that measured it, with the cost on that hardware."""
    return [_copy_cost(source, row) for row in rows for source in row.hardware_rows or [row]]


def collapse_hardware(rows: Sequence[Row]) -> list[Row]:
    """Keep one of the rows that `expand_hardware` made of each run.

    It prefers a row with a latency, then the hardware that measured the most rows of the ranking group.
    """
    row_counts = Counter((get_ranking_group(row), row.hardware) for row in rows)

    def get_priority(row: Row) -> tuple[bool, int, str]:
        return _has_latency(row), row_counts[get_ranking_group(row), row.hardware], row.hardware

    return [max(group, key=get_priority) for group in _group_rows(rows, lambda row: row.run)]


def average_measured_costs(cost: CostSummary, costs: Sequence[CostSummary | None]) -> CostSummary:
    """Return `cost` with the mean memory and latency of `costs`."""
    means = {field: _compute_mean([getattr(other, field) for other in costs]) for field in MEASURED_COST_FIELDS}
    return replace(cost, **means)


def _group_rows(rows: Iterable[Row], get_key: Callable[[Row], Hashable]) -> list[list[Row]]:
    groups: dict[Hashable, list[Row]] = {}
    for row in rows:
        groups.setdefault(get_key(row), []).append(row)
    return list(groups.values())


def _select_newest(rows: Sequence[Row]) -> Row:
    return max(rows, key=lambda row: (row.created, row.run))


def _has_latency(row: Row) -> bool:
    return row.cost is not None and row.cost.latency_ms is not None


def _copy_cost(source: Row, row: Row) -> Row:
    return replace(row, **{field: getattr(source, field) for field in HARDWARE_FIELDS})


def _attach_costs(rows_with_runs: Sequence[tuple[Row, Sequence[Row]]]) -> list[Row]:
    """Give each row the mean cost of its runs on each hardware."""
    rows = [
        replace(row, hardware_rows=tuple(map(_average_costs, _group_rows(runs, lambda run: run.hardware))))
        for row, runs in rows_with_runs
    ]
    return collapse_hardware(expand_hardware(rows))


def _average_scores(runs: Sequence[Row]) -> Row:
    """Average the newest run of each seed of one pipeline."""
    rows = [_select_newest(seed_runs) for seed_runs in _group_rows(runs, lambda run: get_training_seed(run.records[0]))]
    first_row = rows[0]
    if len(rows) == 1:
        return replace(first_row, standard_deviations={})

    means: dict[str, float | str | None] = {}
    standard_deviations = {}
    for name in first_row.scores:
        values = [row.scores.get(name) for row in rows]
        means[name] = mean = _compute_mean(values)
        if mean is not None:
            squared_error = sum((value - mean) ** 2 for value in values if isinstance(value, float))
            standard_deviations[name] = math.sqrt(squared_error / (len(rows) - 1))
    records = tuple(record for row in rows for record in row.records)
    return replace(
        first_row,
        run=first_row.pipeline,
        records=records,
        seeds=tuple(seed for row in rows for seed in row.seeds),
        scores=means,
        standard_deviations=standard_deviations,
        interval=compute_pipeline_interval(records),
        artifact_count=max((row.artifact_count for row in rows if row.artifact_count is not None), default=None),
    )


def _average_costs(runs: Sequence[Row]) -> Row:
    """Average the memory and latency of one pipeline on one hardware, over the newest timed run of each seed."""
    runs = [
        run for run in runs if run.cost or run.records[0].spec.folds
    ] or runs  # a run may have skipped the measurement
    timed_runs = [run for run in runs if _has_latency(run)] or runs
    newest = _select_newest(timed_runs)
    if newest.cost is None:
        return newest
    if any(run.cost is None or run.records[0].spec.model != newest.records[0].spec.model for run in runs):
        return replace(newest, cost=None)  # the folds or seeds of a cross-validation selected different models
    seed_groups = _group_rows((run for run in timed_runs if run.image_size == newest.image_size), lambda run: run.seeds)
    costs = [_select_newest(seed_runs).cost for seed_runs in seed_groups]
    return replace(newest, cost=average_measured_costs(newest.cost, costs))


def _compute_mean(values: Sequence[object]) -> float | None:
    """Return the mean of `values`, or None unless all of them are floats."""
    numbers = [value for value in values if isinstance(value, float)]
    return sum(numbers) / len(numbers) if len(numbers) == len(values) else None
