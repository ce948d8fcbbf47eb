from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.benchmark import create_entry_records
from weedbench import WeedbenchError
from weedbench.results.benchmark_table import assign_ranks, build_benchmark_table
from weedbench.results.entry_scores import Estimate

RECORDS = [
    *create_entry_records(model="good", error_rate=0.05),
    *create_entry_records(model="poor", error_rate=0.2),
    *create_entry_records(model="partial", error_rate=0.01)[1:],
    *create_entry_records(deblurrer="unsharp", error_rate=0.3),
]


@pytest.fixture(scope="module")
def table():
    return build_benchmark_table(RECORDS)


def create_estimate(value, deviation):
    """Return an estimate whose draws alternate between `value + deviation` and `value - deviation`."""
    return Estimate(np.array([value, *[value + deviation, value - deviation] * 50], float))


@pytest.mark.parametrize(
    ("scores", "expected_ranks"),
    [
        ([(10, 1), (9, -1), (5, 0)], [1, 1, 3]),
        ([(10, 5), (9, 5)], [1, 2]),  # the intervals overlap, but the difference is 1 in every draw
        ([(10, 0), (9, 2), (8, 0)], [1, 1, 3]),  # the last is within noise of the second, but not of the first
        ([(10, 5), (9, 0), (8, 0)], [1, 1, 3]),  # the last is within noise of the first, but not of the second
        ([(10, 0), (5, 0), (5, 0)], [1, 2, 2]),
    ],
)
def test_ranks_are_shared_within_noise(scores, expected_ranks):
    assert assign_ranks([create_estimate(*score) for score in scores]) == expected_ranks


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 10), st.integers(-4, 4)), min_size=1, max_size=7))
def test_rank_has_no_separable_pair_and_next_rank_is_separable(pairs):
    scores = [create_estimate(*pair) for pair in sorted(pairs, reverse=True)]
    ranks = assign_ranks(scores)
    separable = {(i, j) for i, j in combinations(range(len(scores)), 2) if not (scores[i] - scores[j]).is_within_noise}
    assert all(ranks[i] < ranks[j] for i, j in separable)
    for rank in set(ranks) - {1}:
        assert ranks.index(rank) == rank - 1
        assert any(j == rank - 1 and ranks[i] == ranks[j - 1] for i, j in separable)


def test_tracks_rank_separately_and_incomplete_entry_is_unranked(table):
    assert [(entry.label, entry.rank) for entry in table.entries] == [
        ("good", 1),
        ("poor", 2),
        ("partial", None),
        ("unsharp", 1),
    ]
    partial = table.find_entry("partial")
    assert (list(partial.dataset_scores), table.list_missing(partial)) == (["peanut", "uav-sorghum"], ["cwfid/sharp"])


def test_interval_is_independent_of_record_order_and_other_entries(table):
    entry = table.find_entry("poor")
    (alone,) = build_benchmark_table(record for record in reversed(RECORDS) if record.run in entry.runs).entries
    assert (alone.id, alone.score.interval) == (entry.id, entry.score.interval)


@pytest.mark.parametrize(("name", "message"), [("e", "is ambiguous"), ("absent", "matches no")])
def test_find_entry_rejects_name_without_single_match(table, name, message):
    with pytest.raises(WeedbenchError, match=message):
        table.find_entry(name)
