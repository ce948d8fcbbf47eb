import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.benchmark import create_entry_records, create_member_record, create_uniform_confusion
from weedbench.results.benchmark_table import build_benchmark_table
from weedbench.results.entry_scores import draw_weights


def build_entry(records):
    (entry,) = build_benchmark_table(records).entries
    return entry


def create_sorghum_record(confusions, seed=0, **arguments):
    return create_member_record(
        "uav-sorghum", "as captured", model="unet", confusions=confusions, seed=seed, **arguments
    )


def test_score_averages_conditions_and_then_datasets():
    ious = {"cwfid": [0.9, 0.8, 0.7, 0.6, 0.5], "peanut": [0.4] * 5, "uav-sorghum": [0.1]}
    conditions = build_benchmark_table([]).conditions
    entry = build_entry(
        create_member_record(dataset, name, model="unet", confusions=create_uniform_confusion(iou))
        for dataset, names in conditions.items()
        for name, iou in zip(names, ious[dataset], strict=True)
    )
    assert [score.value for score in entry.dataset_scores.values()] == pytest.approx([0.7, 0.4, 0.1])
    assert entry.score.value == pytest.approx(0.4)  # the mean over all 11 conditions would be 0.509
    assert entry.score.interval == pytest.approx((0.4, 0.4))


def test_score_pools_pixels_and_interval_resamples_images():
    perfect = 10 * np.eye(3, dtype=int)
    wrong = 40 * np.roll(np.eye(3, dtype=int), 1, axis=1)
    score = build_entry([create_sorghum_record([perfect, perfect, wrong])]).dataset_scores["uav-sorghum"]
    assert score.value == pytest.approx(20 / (20 + 40 + 40))
    assert score.interval == (0, 1)  # a draw of two images has only the wrong one with probability 1/9


def test_interval_resamples_seeds():
    records = [create_sorghum_record(create_uniform_confusion(iou), seed) for seed, iou in enumerate([0.5, 0.7])]
    score = build_entry(records).dataset_scores["uav-sorghum"]
    assert (score.value, *score.interval) == pytest.approx((0.6, 0.5, 0.7))


def test_image_is_resampled_together_in_all_conditions():
    """Each image gains in one condition what it loses in another, so only independent draws would give a spread."""
    high, low = create_uniform_confusion(0.8), create_uniform_confusion(0.4)
    confusions = {"sharp": [high] * 10 + [low] * 11, "trajectory": [low] * 10 + [high] * 11}
    entry = build_entry(
        create_member_record("cwfid", name, model="unet", confusions=confusions.get(name, high))
        for name in build_benchmark_table([]).conditions["cwfid"]
    )
    assert np.ptp(entry.condition_scores["cwfid", "sharp"].interval) > 0.1
    assert np.ptp(entry.dataset_scores["cwfid"].interval) < 0.002


def test_seed_is_resampled_together_in_all_conditions():
    records = [
        record
        for seed, iou in enumerate([0.5, 0.7])
        for record in create_entry_records(
            model="unet", seeds=[seed], datasets=["cwfid"], confusions=create_uniform_confusion(iou)
        )
    ]
    assert set(build_entry(records).dataset_scores["cwfid"].values[1:].round(9)) == {0.5, 0.7}


def test_images_of_one_group_are_resampled_as_unit():
    """The first group has 13 of the 63 images, and a draw of 14 groups omits it with probability 0.38."""
    confusions = [create_uniform_confusion(0.1)] * 13 + [create_uniform_confusion(0.9)] * 50
    entry = build_entry([create_member_record("peanut", "sharp", model="unet", confusions=confusions)])
    draws = entry.condition_scores["peanut", "sharp"].values[1:]
    assert np.isclose(draws, 0.9).mean() == pytest.approx((14 / 15) ** 14, abs=0.03)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 100), min_size=2, max_size=20))
def test_variance_of_draws_is_squared_standard_error(values):
    weights = draw_weights(len(values), "key")[1:]
    means = weights @ values / weights.sum(1)
    assert means.var() == pytest.approx(np.var(values, ddof=1) / len(values), rel=0.15, abs=1e-12)


@pytest.mark.parametrize(("shares_models", "expected_interval"), [(True, (0.02, 0.02)), (False, (-0.18, 0.22))])
def test_difference_pairs_seeds_only_if_models_are_shared(shares_models, expected_interval):
    records = []
    for seed, iou in enumerate([0.5, 0.7]):
        plain = create_sorghum_record(create_uniform_confusion(iou), seed)
        deblurred = create_sorghum_record(create_uniform_confusion(iou + 0.02), seed, deblurrer="nafnet")
        if shares_models:
            deblurred.networks["model"] = plain.networks["model"]
        records += [plain, deblurred]
    table = build_benchmark_table(records)
    first, second = (table.find_entry(name).dataset_scores["uav-sorghum"] for name in ("nafnet + unet", "unet"))
    assert (first - second).interval == pytest.approx(expected_interval)
