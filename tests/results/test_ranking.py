import numpy as np
import pytest
from msgspec.structs import replace

import weedbench
from tests.support.records import CPU, create_record, write_store
from weedbench.results.ranking import aggregate_seeds, rank_rows, select_best_rows
from weedbench.results.rows import build_row

OTHER_CPU = replace(CPU, name="other CPU")
LATER = "2026-02-01T00:00:00+00:00"


def create_row(**options):
    return build_row(create_record(**options))


def test_rank_rows_ranks_within_each_group():
    rows = [create_row(model="worse", error_count=20), create_row(model="better"), create_row(blur="wind")]
    assert [(row.model, row.rank) for row in rank_rows(rows)] == [("better", 1), ("worse", 2), ("unet", 1)]


def test_select_best_rows_splits_by_hardware_only_on_request():
    rows = [
        create_row(model="worse", error_count=20),
        create_row(model="better"),
        create_row(model="remote", error_count=30, hardware=OTHER_CPU),
    ]
    assert [row.model for row in select_best_rows(rows)] == ["better"]
    assert [row.model for row in select_best_rows(rows, per_hardware=True)] == ["better", "remote"]


def test_aggregate_seeds_computes_mean_and_sample_standard_deviation():
    rows = [create_row(seed=seed, error_count=10 * seed) for seed in range(3)]
    scores = [row.scores["miou"] for row in rows]
    (columns,) = (row.to_columns() for row in aggregate_seeds(rows))
    assert (columns["n"], columns["seed"], columns["run"]) == (3, "0 1 2", rows[0].pipeline)
    assert (columns["miou"], columns["miou_sd"]) == pytest.approx((np.mean(scores), np.std(scores, ddof=1)))


def test_undefined_score_is_unranked_last_and_never_best():
    undefined = replace(create_row(model="undefined"), scores={"miou": None})
    zero = replace(create_row(model="zero"), scores={"miou": 0.0})
    assert [(row.model, row.to_columns()["rank"]) for row in rank_rows([undefined, zero])] == [
        ("zero", 1),
        ("undefined", None),
    ]
    assert select_best_rows([undefined]) == []


def test_aggregate_seeds_averages_scores_across_hardware_and_latency_within_one():
    rows = [
        create_row(seed=0, latency_ms=10.0),
        create_row(seed=1, latency_ms=20.0),
        create_row(seed=2, latency_ms=None),
        create_row(seed=3, latency_ms=900.0, hardware=OTHER_CPU),
    ]
    (row,) = aggregate_seeds(rows)
    assert row.seeds == (0, 1, 2, 3)
    assert {part.hardware: part.cost.latency_ms for part in row.hardware_rows} == {"test CPU": 15, "other CPU": 900}


@pytest.mark.parametrize("per_seed", [False, True])
def test_repeated_seed_counts_once_with_newest_run(tmp_path, per_seed):
    newest = create_record(error_count=30, created=LATER, hardware=OTHER_CPU)
    store = write_store(tmp_path, newest, create_record())
    (row,) = weedbench.leaderboard(tmp_path, per_seed=per_seed).itertuples()
    assert (row.run, row.seed, row.miou) == (newest.run, 0, newest.scores["miou"])
    assert len(store.get_table_path("field", "segmentation").read_text().splitlines()) == 2


def test_cost_limit_applies_to_each_hardware_of_repeated_seed(tmp_path):
    write_store(
        tmp_path,
        create_record(model="large", latency_ms=10.0),
        create_record(model="large", latency_ms=900.0, hardware=OTHER_CPU, created=LATER),
        create_record(model="small", latency_ms=50.0, hardware=OTHER_CPU, error_count=30),
    )
    table = weedbench.leaderboard(tmp_path, best=True, max_latency=100)
    assert dict(zip(table.hardware, table.model, strict=True)) == {"test CPU": "large", "other CPU": "small"}


def test_interval_of_two_distant_seeds_spans_both():
    rows = [create_row(seed=0, error_count=5), create_row(seed=1, error_count=40)]
    (row,) = aggregate_seeds(rows)
    assert row.interval[0] < rows[1].main_score < rows[0].main_score < row.interval[1]


def test_aggregate_seeds_omits_score_that_one_seed_lacks():
    row = create_row()
    (aggregate,) = aggregate_seeds([replace(row, scores=row.scores | {"lpips": 0.1}), create_row(seed=1)])
    assert aggregate.scores["lpips"] is None


def test_seed_without_cost_keeps_cost_of_other_seeds():
    records = [create_record(seed=0, latency_ms=7.0), replace(create_record(seed=1), cost=None)]
    (row,) = aggregate_seeds(list(map(build_row, records)))
    assert row.cost.latency_ms == 7
