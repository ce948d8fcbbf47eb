import pytest
from msgspec.structs import replace

from tests.support.benchmark import CPU, create_entry_records, create_member_record, create_uniform_confusion
from weedbench.results.benchmark import load_benchmark
from weedbench.results.entries import build_entries

GPU_PROFILE = "NVIDIA H100 80GB HBM3, bfloat16"
CPU_PROFILE = "AMD EPYC, 2 CPU threads, float32"
LATER = "2027-01-01T00:00:00+00:00"


def get_entries(*records):
    return {entry.label: entry for entry in build_entries(records, load_benchmark())}


def create_cwfid_record(iou=0.5, condition="trajectory", **arguments):
    arguments = {"model": "unet", "confusions": create_uniform_confusion(iou)} | arguments
    return create_member_record("cwfid", condition, **arguments)


@pytest.mark.parametrize(
    ("arguments", "expected_label"),
    [
        ({"model": "unet:width=8"}, "unet:width=8"),
        ({"deblurrer": "nafnet"}, "nafnet + unet"),
        ({"deblurrer": "nafnet", "joint": True}, "nafnet + unet, joint"),
        ({"variant": "sharp"}, "unet, sharp-trained"),
        ({"hardware": replace(CPU, precision="int8")}, "unet, int8"),
        ({"model": None}, "none"),
        ({"stage_revisions": {"train": 2}}, "unet, older"),
    ],
)
def test_different_pipelines_are_different_entries(arguments, expected_label):
    assert set(get_entries(create_cwfid_record(), create_cwfid_record(**arguments))) == {"unet", expected_label}


def test_record_of_another_split_is_no_entry():
    record = create_cwfid_record()
    assert get_entries(replace(record, spec=replace(record.spec, split="other"))) == {}


def test_hardware_adds_cost_without_splitting_entry():
    on_gpu = create_cwfid_record(0.5, gmacs=20, timed_on=())
    on_cpu = create_cwfid_record(0.7, gmacs=20, seed=1, hardware=CPU, timed_on=(CPU,))
    (entry,) = get_entries(on_gpu, on_cpu).values()
    assert entry.condition_scores["cwfid", "trajectory"].value == pytest.approx(0.6)
    assert {profile: cost.latency_ms for profile, cost in entry.costs.items()} == {GPU_PROFILE: None, CPU_PROFILE: 200}


def test_cost_averages_timed_seeds_on_each_hardware():
    records = [
        create_cwfid_record(gmacs=20),
        create_cwfid_record(gmacs=40, seed=1),
        create_cwfid_record(seed=2, timed_on=()),
    ]
    costs = get_entries(*records)["unet"].costs
    assert (costs[GPU_PROFILE].latency_ms, costs[CPU_PROFILE].latency_ms) == (3.5, 300)


def test_repeated_seed_counts_once_with_its_newest_run():
    entry = get_entries(create_cwfid_record(0.4, created=LATER), create_cwfid_record(0.9))["unet"]
    assert (entry.seed_count, entry.condition_scores["cwfid", "trajectory"].value) == pytest.approx((1, 0.4))


def test_retraining_for_one_condition_does_not_replace_complete_seed():
    records = create_entry_records(model="unet", datasets=["cwfid"], confusions=create_uniform_confusion(0.5))
    retrained = create_cwfid_record(0.9, created=LATER)
    retrained.networks["model"].sha256 = "other"
    assert get_entries(*records, retrained)["unet"].dataset_scores["cwfid"].value == pytest.approx(0.5)


def test_seed_that_lacks_a_condition_is_not_counted():
    records = create_entry_records(model="unet", datasets=["cwfid"], confusions=create_uniform_confusion(0.5))
    entry = get_entries(*records, create_cwfid_record(0.9, seed=1))["unet"]
    assert entry.dataset_scores["cwfid"].value == pytest.approx(0.5)


def test_conditions_of_different_seeds_do_not_complete_dataset():
    _, *records = create_entry_records(model="unet", datasets=["cwfid"])
    entry = get_entries(*records, create_cwfid_record(condition="sharp", seed=1))["unet"]
    assert (len(entry.condition_scores), entry.dataset_scores) == (5, {})


def test_untrained_deblurrer_has_one_seed():
    records = [create_cwfid_record(model=None, deblurrer="unsharp", seed=seed) for seed in (0, 1)]
    assert get_entries(*records)["unsharp"].seed_count == 1


@pytest.mark.parametrize(
    ("variants", "expected_labels"),
    [([], {"unet"}), (["sharp"], {"unet, sharp-trained"}), (["augmented", "sharp"], {"unet", "unet, sharp-trained"})],
)
def test_as_captured_record_counts_for_each_training_variant(variants, expected_labels):
    sorghum_record = create_member_record("uav-sorghum", "as captured", model="unet")
    entries = get_entries(sorghum_record, *(create_cwfid_record(variant=variant) for variant in variants))
    assert set(entries) == expected_labels
    assert all("uav-sorghum" in entry.dataset_scores for entry in entries.values())
