import pytest
from hypothesis import given
from hypothesis import strategies as st

from weedbench import Sample
from weedbench.data.metadata import SampleMetadata
from weedbench.data.scan import DatasetScan
from weedbench.data.splits import match_stored_splits, split_samples

SEEDS = st.integers(0, 1000)
# With this many samples, the hash alone fills every split.
LARGE_DATASET = [Sample(f"images/crop/{index}", None, label=0) for index in range(150)]
SAMPLE_INDICES = st.sets(st.integers(0, len(LARGE_DATASET) - 1), min_size=1, max_size=20)


@st.composite
def generate_samples(draw):
    """Draw samples with groups and class labels."""
    pairs = draw(st.lists(st.tuples(st.integers(0, 15), st.integers(0, 2)), min_size=1, max_size=30))
    return [Sample(f"s{index}", None, group=f"g{group}", label=label) for index, (group, label) in enumerate(pairs)]


def assign_splits(samples, seed=0, duplicates=(), pins=None, sizes=None):
    """Return the split name of each sample id, checking that no id is in two splits."""
    metadata = {
        sample.id: SampleMetadata(
            problems=[], size=(sizes or {}).get(sample.id, (100, 100)), class_indices=[sample.label or 0]
        )
        for sample in samples
    }
    splits = split_samples(samples, DatasetScan(metadata, list(duplicates), []), (0.7, 0.1, 0.2), seed, pins)
    pairs = [(sample.id, name) for name, members in splits.items() for sample in members]
    assert len(pairs) == len(dict(pairs))
    return dict(pairs)


@given(generate_samples(), SEEDS)
def test_splits_partition_samples(samples, seed):
    assert assign_splits(samples, seed).keys() == {sample.id for sample in samples}


@given(generate_samples(), SEEDS)
def test_group_stays_in_one_split(samples, seed):
    assignment = assign_splits(samples, seed)
    assert len({(sample.group, assignment[sample.id]) for sample in samples}) == len(
        {sample.group for sample in samples}
    )


@given(generate_samples(), SEEDS, st.data())
def test_duplicates_stay_in_one_split(samples, seed, data):
    ids = st.sampled_from([sample.id for sample in samples])
    duplicates = data.draw(st.lists(st.tuples(ids, ids), min_size=1, max_size=5))
    assignment = assign_splits(samples, seed, duplicates)
    assert all(assignment[first] == assignment[second] for first, second in duplicates)


@given(generate_samples(), SEEDS, st.data())
def test_splits_are_independent_of_sample_order(samples, seed, data):
    assert assign_splits(data.draw(st.permutations(samples)), seed) == assign_splits(samples, seed)


@given(generate_samples(), SEEDS)
def test_splits_are_nonempty_if_there_are_enough_groups(samples, seed):
    group_count = len({sample.group for sample in samples})
    assert len(set(assign_splits(samples, seed).values())) == min(group_count, 3)


@pytest.mark.parametrize("id_template", ["images/{}", "scene_{}/rgb"])
def test_split_sizes_follow_fractions(id_template):
    names = list(assign_splits([Sample(id_template.format(index), None) for index in range(2000)]).values())
    for name, fraction in {"train": 0.7, "val": 0.1, "test": 0.2}.items():
        assert names.count(name) / 2000 == pytest.approx(fraction, abs=0.03)


@given(SEEDS, st.sampled_from(["flight{}", "flight{}/images"]))
def test_train_receives_at_least_half_of_six_groups(seed, group_template):
    samples = [Sample(str(index), None, group=group_template.format(index)) for index in range(6)]
    assert list(assign_splits(samples, seed).values()).count("train") >= 3


@given(SAMPLE_INDICES, SEEDS, st.sampled_from([None, "train"]))
def test_adding_or_removing_samples_moves_no_other_sample(indices, seed, split):
    samples = [Sample(sample.id, None, split=split) for sample in LARGE_DATASET]
    held_out = [Sample("held_out", None, split="test")] if split else []
    subset = [sample for index, sample in enumerate(samples) if index not in indices]
    assert assign_splits(subset + held_out, seed).items() <= assign_splits(samples + held_out, seed).items()


@given(SAMPLE_INDICES, SEEDS)
def test_relabeling_and_renaming_directories_move_no_sample(indices, seed):
    samples = [
        Sample(f"rgb/weed/{index}", None, label=1) if index in indices else Sample(f"rgb/crop/{index}", None, label=0)
        for index in range(len(LARGE_DATASET))
    ]
    actual = assign_splits(samples, seed)
    expected = assign_splits(LARGE_DATASET, seed)
    assert [actual[sample.id] for sample in samples] == [expected[sample.id] for sample in LARGE_DATASET]


@given(SEEDS, st.sampled_from([("images/crop/17 (1)", (100, 100)), ("a/s", (50, 50))]))
def test_adding_duplicate_moves_no_sample(seed, duplicate):
    duplicate_id, size = duplicate
    samples = [*LARGE_DATASET, Sample(duplicate_id, None)]
    actual = assign_splits(samples, seed, [(duplicate_id, "images/crop/17")], sizes={duplicate_id: size})
    assert assign_splits(LARGE_DATASET, seed).items() <= actual.items()


@given(generate_samples(), SEEDS)
def test_adding_frame_to_group_moves_no_sample(samples, seed):
    frame = Sample("t", None, group=samples[0].group)
    assert assign_splits(samples, seed).items() <= assign_splits([frame, *samples], seed).items()


@given(generate_samples(), SEEDS, SEEDS, st.data())
def test_pinned_samples_keep_their_split(samples, seed, other_seed, data):
    pins = assign_splits(samples[: data.draw(st.integers(1, len(samples)))], other_seed)
    assert pins.items() <= assign_splits(samples, seed, pins=pins).items()


@given(generate_samples(), SEEDS)
def test_merging_pinned_samples_makes_no_used_sample_a_test_sample(samples, seed):
    pins = assign_splits([Sample(sample.id, None) for sample in samples], seed)
    test_ids = [sample_id for sample_id, split in assign_splits(samples, seed, pins=pins).items() if split == "test"]
    assert {pins[sample_id] for sample_id in test_ids} <= {"test"}


def test_pin_follows_sample_into_another_directory():
    pins = assign_splits(LARGE_DATASET, seed=1)
    actual = assign_splits([Sample(sample.id.replace("crop", "weed"), None) for sample in LARGE_DATASET], pins=pins)
    assert {sample_id.replace("weed", "crop"): split for sample_id, split in actual.items()} == pins


@pytest.mark.parametrize(
    ("sample_id", "expected_ids"),
    [
        ("new/Day_1/scene_2/rgb", ["old/day_1/scene_2/rgb"]),
        ("new/day_1/rgb", ["old/day_1/scene_1/rgb", "old/day_1/scene_2/rgb"]),
        ("old/rgb", ["old/day_1/scene_1/rgb", "old/day_1/scene_2/rgb", "old/day_2/scene_2/rgb"]),
    ],
)
def test_moved_sample_matches_stored_ids_with_most_common_directories(sample_id, expected_ids):
    stored_ids = ["old/day_1/scene_1/rgb", "old/day_1/scene_2/rgb", "old/day_2/scene_2/rgb", "new/day_1/other"]
    assert list(match_stored_splits([sample_id], dict.fromkeys(stored_ids, "test"))[sample_id]) == expected_ids


def test_pins_of_absent_samples_have_no_effect():
    assert assign_splits(LARGE_DATASET, pins={"other": "test"}) == assign_splits(LARGE_DATASET)


def test_predefined_splits_override_pins():
    samples = [Sample("a", None, split="test"), Sample("b", None, split="train")]
    assert assign_splits(samples, pins={"a": "train", "b": "test"}) == {"a": "test", "b": "train"}


def test_seed_changes_splits():
    samples = [Sample(str(index), None) for index in range(30)]
    assert assign_splits(samples, seed=0) != assign_splits(samples, seed=1)


def test_predefined_validation_split_replaces_missing_test_split():
    samples = [Sample(str(index), None, split="val" if index < 2 else "train") for index in range(22)]
    assignment = assign_splits(samples)
    assert {id for id, name in assignment.items() if name == "test"} == {"0", "1"}
    assert list(assignment.values()).count("val") > 0
