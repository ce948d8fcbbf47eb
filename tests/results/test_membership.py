import pytest
from msgspec.structs import replace

from tests.support.benchmark import create_member_record
from weedbench.results.benchmark import load_benchmark
from weedbench.results.membership import Membership, find_membership


def create_record(dataset="cwfid", condition="wind", **arguments):
    return create_member_record(dataset, condition, **{"model": "unet"} | arguments)


def test_record_of_the_protocol_has_its_condition_and_variant():
    assert find_membership(create_record(), load_benchmark()) == Membership("pipeline", "cwfid", "wind", ("augmented",))


def test_as_captured_record_counts_for_every_variant_without_restoration():
    membership = find_membership(create_record("uav-sorghum", "as captured"), load_benchmark())
    assert membership.training_variants == ("augmented", "sharp", "blurred", "mixed")


@pytest.mark.parametrize(
    "changes",
    [
        {"scheme": "augmented-blurred"},
        {"scheme": "augmented-blurred:train_blur=linear"},
        {"split": "0" * 12},
        {"data": {"train": "", "val": "", "test": ""}},
        {"budget": "long"},
        {"stage_revisions": {"score": 99}},
        {"candidates": ["unet", "weedseg"]},
    ],
    ids=str,
)
def test_record_with_other_training_or_data_is_excluded(changes):
    record = create_record()
    record.networks["model"].budget = None
    record.spec = replace(record.spec, **changes)
    assert find_membership(record, load_benchmark()) is None


@pytest.mark.parametrize("changes", [{"source": "a plugin"}, {"revision": 99}, {"label": "wind:seed=1"}], ids=str)
def test_record_with_other_test_blur_is_excluded(changes):
    record = create_record()
    record.spec.blur = replace(record.spec.blur, **changes)
    assert find_membership(record, load_benchmark()) is None


def test_record_of_a_subset_of_the_test_images_is_excluded():
    record = create_record()
    assert find_membership(replace(record, images=record.images[1:]), load_benchmark()) is None


def test_supplied_segmenter_other_than_the_reference_is_excluded():
    record = create_record(model=None)
    assert find_membership(record, load_benchmark()).track == "deblurring"
    record.spec.model.settings = {"weights": {"sha256": "0" * 64}}
    assert find_membership(record, load_benchmark()) is None
