"""The paired comparison of two entries of the benchmark: overall, for each dataset and for each condition."""

from collections.abc import Mapping
from typing import Any

from weedbench.errors import WeedbenchError, create_unknown_name_error
from weedbench.results.benchmark_table import BenchmarkTable
from weedbench.results.entries import Entry
from weedbench.results.entry_scores import CLASS_SCORE_PREFIX, MAIN_SCORE, Estimate, estimate_scores
from weedbench.results.formatting import Rows, format_text_table
from weedbench.results.statistics import MIN_GROUP_COUNT, Comparison

OVERALL = "overall"


def compare_entries(
    table: BenchmarkTable, first: Entry, second: Entry, score: str | None = None
) -> list[dict[str, Any]]:
    """Return a row for each scope that both entries have: `overall`, `DATASET` and `DATASET/CONDITION`."""
    score = score or MAIN_SCORE
    classes = {name for records in first.records.values() for name in records[0].classes}
    known_scores = [MAIN_SCORE, *(CLASS_SCORE_PREFIX + name for name in classes)]
    if score not in known_scores:
        raise create_unknown_name_error("score of an entry", score, known_scores)

    first_estimates, second_estimates = (_list_estimates(table, entry, score) for entry in (first, second))
    rows = []
    for scope, first_estimate in first_estimates.items():
        if second_estimate := second_estimates.get(scope):
            difference = first_estimate - second_estimate
            low, high = difference.interval or (None, None)
            image_count, first_seed_count = _count_units(first, scope)
            comparison = Comparison(
                score=score,
                a=first_estimate.value,
                b=second_estimate.value,
                difference=difference.value,
                low=low,
                high=high,
                within_noise=difference.is_within_noise,
                source_image_count=image_count,
                seeds_a=first_seed_count,
                seeds_b=_count_units(second, scope)[1],
                note=_describe_image_count(image_count),
            )
            labels = {"higher_is_better": True, "label_a": first.pipeline_label, "label_b": second.pipeline_label}
            rows.append({"conditions": "/".join(scope) or OVERALL, **comparison.to_columns(), **labels})
    if not rows:
        raise WeedbenchError(f"the entries {first.label!r} and {second.label!r} have {score} in no common condition")
    return rows


def format_entry_comparison(rows: Rows) -> str:
    """Format the result of `compare_entries` for a terminal."""
    first_row = rows[0]
    cells = [
        {
            "test": row["conditions"],
            "A": row["a"],
            "B": row["b"],
            "A - B": f"{row['difference']:+.4f}",
            "95% interval": None if row["low"] is None else f"{row['low']:+.4f} to {row['high']:+.4f}",
            "images": row["photos"],
            "seeds": f"{row['seeds_a']}, {row['seeds_b']}",
            "verdict": _describe_verdict(row) + (" *" if row["note"] else ""),
        }
        for row in rows
    ]
    notes = list(dict.fromkeys(f"* {row['note']}" for row in rows if row["note"]))
    if any(min(row["seeds_a"], row["seeds_b"]) == 1 for row in rows):
        notes.append("With one seed, an interval excludes that entry's variance between training runs.")
    labels = [f"A: {first_row['label_a']}", f"B: {first_row['label_b']}", f"Score: {first_row['score']}"]
    return "\n".join([*labels, "", format_text_table(cells, list(cells[0])), *notes])


def _describe_verdict(row: Mapping[str, Any]) -> str:
    if row["within_noise"]:
        return "within noise"
    return "A is better" if row["difference"] > 0 else "B is better"


def _list_estimates(table: BenchmarkTable, entry: Entry, score: str) -> dict[tuple[str, ...], Estimate]:
    """Return the estimates by scope: `()`, `(dataset,)` or `(dataset, condition)`."""
    scores = estimate_scores(entry.id, entry.records, table.conditions, score)
    estimates: dict[tuple[str, ...], Estimate | None] = {(): scores.overall}
    for dataset, names in table.conditions.items():
        estimates[dataset,] = scores.by_dataset.get(dataset)
        estimates |= {(dataset, name): scores.by_condition.get((dataset, name)) for name in names}
    return {scope: estimate for scope, estimate in estimates.items() if estimate}


def _count_units(entry: Entry, scope: tuple[str, ...]) -> tuple[int, int]:
    """Return the source image count of `scope`, and the minimum seed count of its conditions."""
    runs = {key: records for key, records in entry.records.items() if key[: len(scope)] == scope}
    groups = {(dataset, image["group"]) for (dataset, _), records in runs.items() for image in records[0].images}
    return len(groups), min(map(len, runs.values()))


def _describe_image_count(image_count: int) -> str | None:
    if image_count >= MIN_GROUP_COUNT:
        return None
    return f"With {image_count} source images, the interval is too narrow to generalize to other images."
