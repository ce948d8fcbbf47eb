import pytest
from msgspec.structs import replace

from tests.support.records import FORMAT_1_DIRECTORY, create_record
from weedbench import WeedbenchError
from weedbench.results.rows import build_row
from weedbench.results.selection import filter_by_cost, filter_rows, find_records, load_records
from weedbench.results.store import ResultStore


@pytest.fixture
def rows():
    fast = create_record(model="fast:width=8", latency_ms=5.0, memory_mib=100)
    small = create_record(model="small", latency_ms=50.0, memory_mib=10)
    unmeasured = replace(create_record(model="unmeasured"), cost=None)
    return [build_row(record) for record in (fast, small, unmeasured)]


@pytest.mark.parametrize("pattern", ["fast:width=8.0", "FAST:width=8", "fast*", "fast:width=?"])
def test_filter_rows_matches_label_or_wildcard(rows, pattern):
    assert filter_rows(rows, {"model": pattern}) == rows[:1]


def test_filter_rows_suggests_known_column(rows):
    with pytest.raises(WeedbenchError, match="did you mean 'model'"):
        filter_rows(rows, {"modle": "small"})


@pytest.mark.parametrize(
    ("max_latency_ms", "max_memory_mib", "expected_indices"),
    [(None, None, [0, 1, 2]), (5, None, [0]), (None, 10, [1]), (50, 100, [0, 1]), (5, 10, [])],
)
def test_filter_by_cost_keeps_measured_rows_within_limits(rows, max_latency_ms, max_memory_mib, expected_indices):
    assert filter_by_cost(rows, max_latency_ms, max_memory_mib) == [rows[index] for index in expected_indices]


def test_find_records_accepts_run_id_prefix():
    records = [create_record(seed=0), create_record(seed=1)]
    assert find_records(records, records[1].run[:9]) == records[1:]


def test_find_records_returns_every_seed_of_pipeline():
    records = [create_record(seed=0), create_record(seed=1), create_record(model="other")]
    assert find_records(records, build_row(records[0]).pipeline) == records[:2]


def test_find_records_resolves_superseded_run():
    record = create_record(supersedes="r000000000000")
    assert find_records([record], "r000000000000") == [record]


@pytest.mark.parametrize(("name", "message"), [("r", "is ambiguous"), ("rz", "matches no run or pipeline")])
def test_find_records_requires_exactly_one_match(name, message):
    with pytest.raises(WeedbenchError, match=message):
        find_records([create_record(seed=0), create_record(seed=1)], name)


def test_load_records_rejects_empty_store(tmp_path):
    with pytest.raises(WeedbenchError, match="contains no records"):
        load_records(ResultStore(tmp_path))


def test_filter_rows_does_not_match_name_with_options(rows):
    assert filter_rows(rows, {"model": "fast"}) == []


def test_find_records_returns_newest_run_of_repeated_seed():
    records = [create_record(created="2026-02-01T00:00:00+00:00"), create_record()]
    assert find_records(records, build_row(records[0]).pipeline) == records[:1]


def test_find_records_accepts_released_pipeline_id():
    records = load_records(ResultStore(FORMAT_1_DIRECTORY))
    assert find_records(records, "p0a89f61f3839") == records
