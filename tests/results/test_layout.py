import pytest
from msgspec.structs import replace

from tests.support.records import CPU, create_images, create_record
from weedbench.results.layout import build_ranking_tables, format_row_labels, split_ranking_groups
from weedbench.results.ranking import rank_rows
from weedbench.results.rows import build_row
from weedbench.results.schema import TransferSpec


def build_tables(*records):
    return build_ranking_tables(split_ranking_groups(rank_rows([build_row(record) for record in records])))


def test_datasets_with_equal_names_have_different_titles():
    first, second = build_tables(create_record(), create_record(data={"test": "other"}))
    assert first.title != second.title


@pytest.mark.parametrize(
    ("options", "column"),
    [
        ({"data": {"test": "digest", "train": "other"}}, "training_data"),
        ({"training_hardware": replace(CPU, precision="bfloat16")}, "training_hardware"),
        ({"hardware": replace(CPU, runtime="onnxruntime")}, "runtime"),
        ({"hardware": replace(CPU, precision="int8")}, "precision"),
    ],
)
def test_table_shows_column_only_where_rows_differ(options, column):
    (mixed,) = build_tables(create_record(), create_record(**options))
    (uniform,) = build_tables(create_record(), create_record(model="other"))
    assert set(mixed.columns) - set(uniform.columns) == {column}


def test_table_shows_problems_only_where_they_occur():
    clean = replace(create_record(latency_ms=None), artifacts=[])
    flagged = replace(clean, artifacts=["a", "b"], cost=replace(clean.cost, latency_problem="the CPU was busy"))
    (table,) = build_tables(flagged)
    extra_columns = set(table.columns) - set(build_tables(clean)[0].columns)
    expected = {"restoration_artifacts": 2, "latency_problem": "the CPU was busy"}
    assert {column: table.rows[0][column] for column in extra_columns} == expected


def create_perfect_record(classes):
    confusion = [[int(row == column) for column in classes] for row in classes]
    return create_record(classes=classes, images=create_images([{"confusion": confusion}]))


@pytest.mark.parametrize(
    ("classes", "roles", "expected"),
    [
        (["soil", "weed", "crop"], {}, ["iou_crop", "iou_weed"]),
        (["mud", "thistle", "maize"], {"thistle": "weed"}, ["iou_maize", "iou_thistle"]),
        (["maize", "tray"], {"tray": "background", "absent": "weed"}, ["iou_maize"]),
        (["soil", "maize", *"abcde"], dict.fromkeys("abcde", "weed"), ["iou_maize", "mean_iou_weed"]),
    ],
)
def test_table_shows_crop_then_weed_classes(classes, roles, expected):
    (table,) = build_tables(replace(create_perfect_record(classes), class_roles=roles))
    assert [column for column in table.columns if column.startswith(("iou_", "mean_iou_"))] == expected


def test_joint_row_differs_from_plain_row_in_table_and_labels():
    records = [create_record(deblurrer="unsharp", joint=True, error_count=1), create_record(deblurrer="unsharp")]
    assert "joint" in build_tables(*records)[0].columns
    assert format_row_labels(list(map(build_row, records))) == ["unsharp + unet, joint", "unsharp + unet"]


def test_transfer_row_names_its_training_dataset():
    transfer = TransferSpec(dataset="greenhouse", split="0", class_map={})
    records = [create_record(transfer=transfer, data={"test": "digest", "train": "a"}, error_count=1), create_record()]
    (table,) = build_tables(*records)
    assert [row["training_dataset"] for row in table.rows] == ["greenhouse", "field"]
    assert "training_dataset" in table.columns
    assert format_row_labels(list(map(build_row, records))) == ["unet, trained on greenhouse", "unet"]


def test_title_names_folds_and_bands():
    (table,) = build_tables(replace(create_record(folds=5), bands=["nir", "red"]))
    assert "5-fold" in table.title
    assert "bands nir, red" in table.title


def test_latency_of_different_hardware_has_no_best_value():
    other = create_record(model="other", latency_ms=5.0, hardware=replace(CPU, name="other CPU"))
    (table,) = build_tables(create_record(), other)
    assert {column for _, column in table.find_best_cells()} & {"macs", "latency_ms"} == {"macs"}


def test_table_marks_older_revision_even_if_it_ran_last():
    older = create_record(error_count=1, created="2027-01-01T00:00:00+00:00")
    (table,) = build_tables(
        older, create_record(stage_revisions={"train": 2}), create_record(model="other", error_count=30)
    )
    assert "revision" in table.columns
    assert [row["revision"] for row in table.rows] == ["older", "latest", None]


def test_labels_number_several_older_revisions():
    rows = [build_row(create_record(stage_revisions={"train": revision})) for revision in (2, 3, 4)]
    assert format_row_labels(rows) == ["unet, older 2", "unet, older 1", "unet, latest"]
