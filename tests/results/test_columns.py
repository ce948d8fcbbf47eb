import csv

import pytest
from msgspec.structs import replace

import weedbench
from tests.support.records import COMMITTED_DIRECTORY, create_images, create_record, write_store
from weedbench.api.results import format_leaderboard
from weedbench.metrics.result import MetricColumn, MetricImage, MetricResult
from weedbench.results.columns import flatten_row
from weedbench.results.rows import build_row

RECORDS = {
    "a": create_record(model="a", error_count=1, latency_ms=None),
    "b": create_record(model="b", error_count=2, latency_ms=30.0),
    "c": create_record(model="c", error_count=3, latency_ms=20.0),
}


def add_metric(store, model, label, score):
    record = RECORDS[model]
    result = MetricResult(
        format=1,
        label=label,
        component={"name": "waste"},
        key=label,
        columns={"waste": MetricColumn(score=score, higher_is_better=False)},
        images=[MetricImage(id=image["id"], view="blurred", ratios={"waste": [(score, 1)]}) for image in record.images],
        created=record.created,
    )
    store.add_metric_result(record.run, result)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    store = write_store(tmp_path_factory.mktemp("results"), *RECORDS.values())
    add_metric(store, "a", "waste", 0.5)
    add_metric(store, "b", "waste", 0.25)
    add_metric(store, "c", "waste:size=2", 0.75)
    return store.directory


@pytest.mark.parametrize(
    ("output_format", "expected"),
    [("text", "0.250  b"), ("markdown", "| 0.250 | b |"), ("latex", r"\textbf{0.250} & b \\"), ("csv", "0.25,b")],
)
def test_columns_apply_to_each_format(cli, directory, output_format, expected):
    output = cli("leaderboard", "--records", directory, "--columns", "waste, model", "--format", output_format)
    assert expected in output.splitlines()


def test_columns_apply_to_json_and_data_frame(cli, directory):
    rows = cli("leaderboard", "--records", directory, "--columns", "model,waste", "--json")
    assert rows == [{"model": "a", "waste": 0.5}, {"model": "b", "waste": 0.25}, {"model": "c", "waste": None}]
    assert list(weedbench.leaderboard(directory, columns=["waste", "model"])) == ["waste", "model"]


@pytest.mark.parametrize("option", ["--columns", "--sort"])
def test_unknown_column_suggests_closest_name(cli, directory, option):
    assert "did you mean 'waste'" in cli("leaderboard", "--records", directory, option, "wast", status=1)


def test_empty_column_list_is_rejected(directory):
    with pytest.raises(weedbench.WeedbenchError, match="names no column"):
        format_leaderboard(directory, columns=",")


@pytest.mark.parametrize(
    ("column", "expected"), [("waste", "bac"), ("latency_ms", "cba"), ("iou_weed", "abc"), ("model", "abc")]
)
def test_sort_puts_best_first_and_empty_last(directory, column, expected):
    rows = csv.DictReader(format_leaderboard(directory, format="csv", sort=column).splitlines())
    assert "".join(row["model"] for row in rows) == expected


def test_where_accepts_metric_column_with_options(cli, directory):
    (row,) = cli("leaderboard", "--records", directory, "--where", "waste@waste:size=2=0.75", "--json")
    assert row["model"] == "c"


def test_compare_follows_direction_of_score(cli, directory):
    assert "B is lower" in cli(
        "compare", RECORDS["a"].run, RECORDS["b"].run, "--score", "waste", "--records", directory
    )


@pytest.mark.slow
def test_quoted_table_keeps_its_source():
    text = format_leaderboard(COMMITTED_DIRECTORY, where={"dataset": "cwfid"}, columns="model,iou_weed")
    assert "WRA-Net paper" in text.partition("QUOTED")[2]


def test_role_mean_averages_defined_classes():
    classes = ["soil", *(f"weed {index}" for index in range(5))]
    confusion = [[0] * 6 for _ in classes]
    confusion[1][1] = confusion[2][2] = confusion[2][0] = 1  # IoUs of 1 and 0.5; the other weeds are absent
    record = create_record(classes=classes, images=create_images([{"confusion": confusion}]))
    assert flatten_row(build_row(replace(record, interval=None)))["mean_iou_weed"] == 0.75
