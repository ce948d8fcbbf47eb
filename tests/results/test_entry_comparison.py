import pytest

import weedbench
from tests.support.benchmark import create_entry_records, create_uniform_confusion, write_benchmark_store


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """Deblurring gains 0.2 on cwfid, nothing on peanut, and loses 0.05 on sorghum."""
    records = create_entry_records(model="unet", confusions=create_uniform_confusion(0.5))
    for dataset, iou in {"cwfid": 0.7, "peanut": 0.5, "uav-sorghum": 0.45}.items():
        confusion = create_uniform_confusion(iou)
        records += create_entry_records(model="unet", deblurrer="nafnet", datasets=[dataset], confusions=confusion)
    records += create_entry_records(model="partial", datasets=["uav-sorghum"], seeds=(0, 1))
    records += create_entry_records(model="other", datasets=["cwfid"])[:1]
    return write_benchmark_store(tmp_path_factory.mktemp("results"), records).directory


@pytest.mark.parametrize(
    ("scope", "difference", "image_count"),
    [("overall", 0.05, 39), ("cwfid", 0.2, 21), ("peanut/wind", 0, 15), ("uav-sorghum/as captured", -0.05, 3)],
)
def test_compare_estimates_each_scope(directory, scope, difference, image_count):
    row = weedbench.compare("nafnet + unet", "unet", records=directory).set_index("conditions").loc[scope]
    assert [row.difference, row.low, row.high] == pytest.approx([difference] * 3)
    assert (row.within_noise, row.photos) == (difference == 0, image_count)
    assert isinstance(row.note, str) == (image_count < 5)


def test_compare_is_antisymmetric_and_keeps_common_scopes(directory):
    forward = weedbench.compare("partial", "unet", records=directory)
    backward = weedbench.compare("unet", "partial", records=directory)
    assert list(forward.conditions) == ["uav-sorghum", "uav-sorghum/as captured"]
    assert forward.low[0] < forward.high[0]
    assert list(forward.low) == pytest.approx(list(-backward.high))


def test_compare_scores_class_only_where_dataset_has_it(directory):
    rows = weedbench.compare("nafnet + unet", "unet", score="iou_sorghum", records=directory)
    assert list(rows.difference) == pytest.approx([-0.05, -0.05])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["partial", "other"], "no common condition"), (["unet", "partial", "--score", "psnr"], "unknown score")],
)
def test_compare_rejects_entries_without_common_score(cli, directory, arguments, message):
    assert message in cli("compare", *arguments, "--records", directory, status=1)


def test_compare_prints_verdict_of_each_scope(cli, directory):
    entry_id = weedbench.leaderboard(directory, benchmark=True).entry[0]
    lines = {
        line.split("  ")[0]: line for line in cli("compare", entry_id[:6], "unet", "--records", directory).splitlines()
    }
    assert lines["cwfid"].endswith("A is better")
    assert lines["peanut"].endswith("within noise")
    assert lines["uav-sorghum"].endswith("B is better *")
