import numpy as np
import pytest
from scipy import stats

from tests.support.records import (
    COMMITTED_DIRECTORY,
    FORMAT_1_DIRECTORY,
    create_images,
    create_record,
    create_segmentation_images,
    supply_weights,
)
from weedbench import WeedbenchError
from weedbench.results.statistics import compare_records, compute_interval
from weedbench.results.store import ResultStore
from weedbench.task_specs import SEGMENTATION, get_task_spec

BASELINE_PSNR = np.random.default_rng(0).normal(30, 6, 60)
PSNR_GAINS = np.random.default_rng(1).normal(0.3, 0.5, 60)


def create_restoration_record(psnr_values, tile_count=1):
    """Return a record with `tile_count` identical images for each source image."""
    images = create_images(
        {"group": str(index), "mse": 10 ** (-float(psnr) / 10)}
        for index, psnr in enumerate(psnr_values)
        for _ in range(tile_count)
    )
    return create_record(task="restoration", deblurrer="unsharp", model=None, images=images)


@pytest.mark.slow
def test_interval_reproduces_released_record():
    (record,) = ResultStore(FORMAT_1_DIRECTORY).read_records()
    assert compute_interval(SEGMENTATION, record.images, record.classes) == pytest.approx(record.interval, abs=1e-12)


def test_interval_needs_five_source_images():
    assert compute_interval(SEGMENTATION, create_segmentation_images(image_count=4), ["soil", "weed"]) is None


@pytest.mark.slow
@pytest.mark.parametrize("tile_count", [1, 4])
def test_difference_interval_matches_paired_t_test_over_source_images(tile_count):
    comparison = compare_records(
        [create_restoration_record(BASELINE_PSNR + PSNR_GAINS, tile_count)],
        [create_restoration_record(BASELINE_PSNR, tile_count)],
    )
    expected = stats.ttest_1samp(PSNR_GAINS, 0).confidence_interval()
    assert (comparison.low, comparison.high) == pytest.approx(tuple(expected), abs=0.02)


@pytest.mark.slow
@pytest.mark.parametrize(("mean_gain", "expected"), [(0.05, True), (0.3, False)])
def test_within_noise_depends_on_mean_gain(mean_gain, expected):
    improved = create_restoration_record(BASELINE_PSNR + PSNR_GAINS - PSNR_GAINS.mean() + mean_gain)
    assert compare_records([improved], [create_restoration_record(BASELINE_PSNR)]).within_noise is expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"blur": "wind"}, r"blur \(trajectory against wind\)"),
        ({"budget": "long"}, r"budget \(quick against long\)"),
        ({"data": {"test": "other"}}, r"split \(field against another version of it\)"),
        ({"classes": ["soil", "crop"]}, "classes or groups"),
        ({"stage_revisions": {"blur": 2}}, "stage revisions.*blur=2"),
        ({"stage_revisions": {"score": 2}}, "stage revisions.*score=2"),
        ({"stage_revisions": {"quality": 2}}, "stage revisions.*quality=2"),
    ],
)
def test_compare_rejects_different_conditions(options, message):
    with pytest.raises(WeedbenchError, match=message):
        compare_records([create_record()], [create_record(**options)])


def test_compare_accepts_different_training_revision():
    images = create_segmentation_images(image_count=2)
    revised = create_record(images=images, stage_revisions={"train": 2})
    assert compare_records([create_record(images=images)], [revised]).difference == 0


def test_compare_rejects_unmeasured_score():
    with pytest.raises(WeedbenchError, match="unknown score of both rows 'lpips'"):
        compare_records([create_record()], [create_record()], "lpips")


@pytest.mark.slow
def test_intervals_reproduce_committed_records():
    for record in ResultStore(COMMITTED_DIRECTORY).read_records():
        actual = compute_interval(get_task_spec(record.spec.task), record.images, record.classes)
        tolerance = 1e-4 if record.spec.task == "detection" else 1e-12  # the order of equally confident boxes is free
        assert actual == pytest.approx(record.interval, abs=tolerance)


def test_compare_accepts_different_training_data():
    assert compare_records([create_record()], [create_record(data={"test": "digest", "train": "other"})]).note is None


def test_compare_notes_budget_of_supplied_weights():
    supplied = supply_weights(create_record(), "model", "unknown")
    assert "unknown against quick" in compare_records([supplied], [create_record()]).note


def test_compare_rejects_different_training_budget_after_supplied_deblurrer():
    supplied = supply_weights(create_record(deblurrer="wranet"), "deblurrer", "unknown+long")
    assert compare_records([supplied], [create_record(budget="long")]).note
    with pytest.raises(WeedbenchError, match="budget"):
        compare_records([supplied], [create_record(budget="quick")])
