import csv

import pytest

from tests.support.records import (
    COMMITTED_DIRECTORY,
    MARKUP_NAME,
    create_record,
    create_segmentation_images,
    write_store,
)
from weedbench.results.rows import build_row

BASELINES = [create_record(seed=0, error_count=20), create_record(seed=1, error_count=22)]
DEBLURRED = create_record(deblurrer="unsharp", error_count=5, latency_ms=100.0, memory_mib=50)


@pytest.fixture
def store(tmp_path):
    return write_store(tmp_path / "results", *BASELINES, DEBLURRED)


@pytest.mark.parametrize(
    ("arguments", "expected_deblurrers"),
    [
        ([], ["unsharp", "none"]),
        (["--per-seed"], ["unsharp", "none", "none"]),
        (["--where", "deblurrer=uns*"], ["unsharp"]),
        (["--best"], ["unsharp"]),
        (["--best", "--max-latency", 50], ["none"]),
        (["--max-memory", 10], ["none"]),
    ],
)
def test_leaderboard_selects_rows(cli, store, arguments, expected_deblurrers):
    rows = cli("leaderboard", "--records", store.directory, "--json", *arguments)
    assert [row["deblurrer"] for row in rows] == expected_deblurrers


def test_leaderboard_rejects_filter_without_value(cli, store):
    assert "COLUMN=VALUE" in cli("leaderboard", "--records", store.directory, "--where", "model", status=2)


@pytest.mark.parametrize(
    ("output_format", "expected"), [("latex", r"\$\textbackslash{}bad\{\_\&"), ("markdown", r"&gt;\$\\bad{\_&amp;")]
)
def test_leaderboard_escapes_dataset_name_in_title(cli, tmp_path, output_format, expected):
    write_store(tmp_path, create_record(dataset=MARKUP_NAME))
    assert expected in cli("leaderboard", "--records", tmp_path, "--format", output_format)


def test_leaderboard_prints_csv(cli, store):
    output = cli("leaderboard", "--records", store.directory, "--format", "csv")
    assert [row["n"] for row in csv.DictReader(output.splitlines())] == ["1", "2"]


def test_leaderboard_separates_quoted_from_ranked_rows(cli):
    measured, quoted = cli("leaderboard", "--records", COMMITTED_DIRECTORY, "--where", "dataset=cwfid").split("QUOTED")
    assert "WRA-Net paper" not in measured
    assert "0.774" in quoted  # the paper's mIoU for restored-restored
    assert "rank" not in quoted


def test_leaderboard_merge_adds_records(cli, store, tmp_path):
    assert len(cli("leaderboard", "--records", tmp_path / "target", "--merge", store.directory, "--json")) == 2


def test_leaderboard_rebuild_repairs_failed_check(cli, store):
    store.list_record_paths()[0].unlink()
    assert "field-segmentation.csv" in cli("leaderboard", "--records", store.directory, "--check", status=1)
    cli("leaderboard", "--records", store.directory, "--rebuild", "--check")


@pytest.mark.slow
def test_compare_averages_seeds_of_pipeline(cli, store):
    (row,) = cli("compare", DEBLURRED.run, build_row(BASELINES[0]).pipeline, "--records", store.directory, "--json")
    expected = DEBLURRED.scores["miou"] - (BASELINES[0].scores["miou"] + BASELINES[1].scores["miou"]) / 2
    assert (row["seeds_a"], row["seeds_b"], row["photos"]) == (1, 2, 6)
    assert row["difference"] == pytest.approx(expected)
    assert row["low"] < expected < row["high"]


@pytest.mark.slow
@pytest.mark.parametrize(("first", "verdict"), [(DEBLURRED, "is within noise"), (BASELINES[0], "B is higher")])
def test_compare_prints_verdict(cli, store, first, verdict):
    assert verdict in cli("compare", first.run, DEBLURRED.run[:9], "--records", store.directory)


def test_compare_reports_no_interval_for_few_images(cli, tmp_path):
    record = create_record(images=create_segmentation_images(image_count=2))
    write_store(tmp_path, record)
    assert "no interval" in cli("compare", record.run, record.run, "--records", tmp_path)


@pytest.mark.slow
def test_report_replaces_earlier_report(cli, store, tmp_path):
    path = tmp_path / "report.html"
    cli("report", "--records", store.directory, "--out", path, "--where", "deblurrer=none")
    assert DEBLURRED.run not in path.read_text("utf-8")
    cli("report", "--records", store.directory, "--out", path)
    assert DEBLURRED.run in path.read_text("utf-8")
