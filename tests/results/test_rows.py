import csv

import pytest
from msgspec.structs import replace

import weedbench
from tests.support.records import FORMAT_1_DIRECTORY, MIB, create_record, create_stage_cost
from weedbench.results.formatting import format_csv
from weedbench.results.rows import COST_COLUMNS, build_row, summarize_cost


def test_format_1_record_reproduces_released_row():
    (expected,) = csv.DictReader((FORMAT_1_DIRECTORY / "cwfid-segmentation.csv").read_text("utf-8").splitlines())
    (actual,) = csv.DictReader(format_csv(weedbench.leaderboard(FORMAT_1_DIRECTORY).to_dict("records")).splitlines())
    del expected["board"], expected["pipeline"]  # derived ids, which now ignore the processor
    assert {column: actual[column] for column in expected} == expected


def test_row_without_cost_has_empty_cost_columns():
    columns = build_row(replace(create_record(), cost=None)).to_columns()
    assert {columns[name] for name in COST_COLUMNS} == {None}


def test_latency_is_median_of_summed_timings():
    stages = [create_stage_cost(latency_ms=[1.0, 2.0, 9.0]), create_stage_cost(latency_ms=[9.0, 2.0, 1.0])]
    assert summarize_cost(stages, on_gpu=False).latency_ms == 10


@pytest.mark.parametrize(("keeps_memory", "expected_mib"), [(False, 2 + 5), (True, 2 + 3 + 5)])
def test_stages_reuse_working_memory_unless_runtime_keeps_it(keeps_memory, expected_mib):
    stages = [create_stage_cost(working_bytes=size * MIB, keeps_memory=keeps_memory) for size in (3, 5)]
    assert summarize_cost(stages, on_gpu=False).memory_mib == expected_mib


@pytest.mark.parametrize(("on_gpu", "expected"), [(True, (2, None)), (False, (None, 2))])
def test_memory_column_depends_on_device(on_gpu, expected):
    cost = summarize_cost([create_stage_cost()], on_gpu)
    assert (cost.gpu_memory_mib, cost.peak_memory_mib) == expected


def test_unmeasured_stage_makes_total_undefined():
    cost = summarize_cost([create_stage_cost(), create_stage_cost(macs=None, working_bytes=None)], on_gpu=False)
    assert (cost.macs, cost.flops, cost.memory_mib) == (None, None, None)


def test_stage_without_timings_leaves_latency_empty():
    cost = summarize_cost([create_stage_cost(), create_stage_cost(latency_ms=[])], on_gpu=False)
    assert (cost.latency_ms, cost.latency_p95_ms, cost.timings, cost.params) == (None, None, 0, 2000)
