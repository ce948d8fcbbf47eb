import csv

import pytest

import weedbench
from tests.support.benchmark import (
    create_entry_records,
    create_member_record,
    create_uniform_confusion,
    write_benchmark_store,
)
from tests.support.records import MARKUP_NAME, create_record, write_store
from weedbench.results.benchmark_columns import expand_columns
from weedbench.results.leaderboard import find_inconsistencies, update_leaderboard

OWN_RECORD = create_record(model="own")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """`large` takes 22 ms on the GPU and 4,000 ms on the CPU, and `small` takes 3 ms and 200 ms."""
    records = [
        *create_entry_records(model="large", gmacs=400, confusions=create_uniform_confusion(0.8)),
        *create_entry_records(model="small", gmacs=20, confusions=create_uniform_confusion(0.6)),
        *create_entry_records(
            deblurrer=MARKUP_NAME, datasets=["uav-sorghum"], confusions=create_uniform_confusion(0.9)
        ),
        OWN_RECORD,
    ]
    return write_benchmark_store(tmp_path_factory.mktemp("results"), records)


@pytest.fixture
def leaderboard(cli, store, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    return lambda *arguments, **options: cli("leaderboard", "--records", store.directory, *arguments, **options)


def test_default_shows_both_tracks_and_how_to_reach_other_rows(leaderboard):
    output = leaderboard()
    assert "pipeline track" in output
    assert "deblurring track" in output
    assert "--where dataset=field" in output
    assert OWN_RECORD.run not in output


@pytest.mark.parametrize(
    "arguments",
    [["--all"], ["--where", "dataset=field"], ["--per-seed"], ["--format", "csv"], ["--columns", "run,psnr"]],
)
def test_other_rows_remain_reachable(leaderboard, arguments):
    assert OWN_RECORD.run in leaderboard(*arguments)


def test_json_and_dataframe_keep_all_rows(leaderboard, store):
    assert len(leaderboard("--json")) == len(weedbench.leaderboard(store.directory)) == 24


def test_single_condition_does_not_hide_own_rows(cli, tmp_path):
    record = create_member_record("cwfid", "trajectory", model="unet")
    write_store(tmp_path, record)
    assert record.run in cli("leaderboard", "--records", tmp_path)


def test_column_wildcard_does_not_match_slash(leaderboard):
    row, *_ = leaderboard("--benchmark", "--json", "--columns", "cwfid/*,peanut/wind/*")
    assert {"cwfid/wind", "cwfid/iou_weed", "peanut/wind/iou_weed"} <= row.keys()
    assert "cwfid/wind/iou_weed" not in row


def test_column_wildcard_matches_slash_in_hardware_name():
    column = "latency_ms@Ryzen 7 w/ Radeon"
    assert expand_columns("latency_ms@*", [{column: 1.0}]) == [column]


def test_benchmark_columns_reach_conditions_classes_and_hardware(leaderboard):
    columns = "name,cwfid/wind,peanut/iou_w*,latency_ms@AMD*"
    (row,) = leaderboard("--benchmark", "--json", "--where", "model=small", "--columns", columns)
    assert list(row.values()) == ["small", pytest.approx(0.6), pytest.approx(0.6), 200]


def test_sorted_and_filtered_entries_keep_their_rank(store):
    rows = weedbench.leaderboard(store.directory, benchmark=True, sort="macs", where={"track": "pipeline"})
    assert list(zip(rows.name, rows["rank"], strict=True)) == [("small", 2), ("large", 1)]


@pytest.mark.parametrize(
    ("options", "expected_models"),
    [
        ({}, ["large", "large", "reference"]),
        ({"hardware": "h100", "max_latency": 100}, ["large"] * 3),
        ({"hardware": "epyc", "max_latency": 1000}, ["small"] * 3),
        ({"max_memory": 500}, ["small"] * 3),
    ],
)
def test_best_selects_one_entry_for_each_dataset(store, options, expected_models):
    assert list(weedbench.leaderboard(store.directory, benchmark=True, best=True, **options).model) == expected_models


def test_best_also_shows_datasets_outside_benchmark(leaderboard):
    output = leaderboard("--best", "--max-latency", 1000, "--hardware", "cpu")
    assert (output.count("small"), output.count(OWN_RECORD.run)) == (3, 1)


def test_best_of_own_rows_prefers_largest_table(cli, tmp_path):
    records = [create_record(error_count=5), create_record(model="other"), create_record(blur="wind", error_count=1)]
    output = cli("leaderboard", "--records", write_store(tmp_path, *records).directory, "--best")
    assert [record.run in output for record in records] == [True, False, False]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--hardware", "jetson"], "Known: AMD EPYC"),
        (["--max-latency", 0.1, "--best"], "no entry of the benchmark meets"),
        (["--columns", "name,cwfid/wnd"], "did you mean 'cwfid/wind'"),
        (["--benchmark", "--per-seed"], "--per-seed applies to ordinary rows"),
    ],
)
def test_leaderboard_rejects_invalid_benchmark_query(leaderboard, arguments, message):
    assert message in leaderboard(*arguments, status=1)


@pytest.mark.parametrize(
    ("output_format", "expected"), [("latex", r"\textless{}img"), ("markdown", "=&lt;img"), ("csv", ",'=<img")]
)
def test_benchmark_export_escapes_names(store, output_format, expected):
    assert expected in weedbench.format_leaderboard(store.directory, benchmark=True, format=output_format)


def test_real_blur_is_not_called_sharp(leaderboard):
    output = leaderboard("--where", "dataset=uav-sorghum")
    assert "as captured" in output
    assert "sharp" not in output


def test_benchmark_csv_follows_records_of_every_dataset(tmp_path):
    store = write_store(tmp_path, *create_entry_records(model="unet", datasets=["uav-sorghum"]))
    write_benchmark_store(tmp_path, create_entry_records(model="unet", datasets=["cwfid"]))
    path = tmp_path / "benchmark-v1.csv"
    assert f"{path} does not match the records" in find_inconsistencies(store)
    update_leaderboard(store, "cwfid")
    assert list(find_inconsistencies(store)) == []
    assert [row["missing"] for row in csv.DictReader(path.read_text().splitlines())] == ["peanut"]


def test_check_reports_entry_that_contradicts_protocol(cli, tmp_path):
    write_store(tmp_path, create_member_record("uav-sorghum", "as captured", model="unet"))
    assert "class pixel counts" in cli("leaderboard", "--records", tmp_path, "--check", status=1)
