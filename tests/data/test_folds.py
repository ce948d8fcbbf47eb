from collections import Counter

from hypothesis import assume, given
from hypothesis import strategies as st

from tests.data.test_splits import generate_samples
from weedbench import Dataset, Sample
from weedbench.data.folds import split_folds
from weedbench.data.metadata import SampleMetadata
from weedbench.data.scan import DatasetScan


def split_ids(samples, fold_count, duplicates=(), seed=0):
    dataset = Dataset(["a", "b", "c"], samples, split_seed=seed)
    metadata = {sample.id: SampleMetadata(problems=[], class_indices=[sample.label or 0]) for sample in samples}
    dataset.scan = lambda: DatasetScan(metadata, list(duplicates), [])
    folds = split_folds(dataset, fold_count)
    return [{name: [sample.id for sample in split] for name, split in fold.items()} for fold in folds]


@given(generate_samples(), st.integers(2, 5), st.data())
def test_folds_test_each_sample_once_and_keep_groups_and_duplicates_whole(samples, fold_count, data):
    assume(len({sample.group for sample in samples}) > fold_count)
    ids = sorted(sample.id for sample in samples)
    duplicate = data.draw(st.tuples(st.sampled_from(ids), st.sampled_from(ids)))
    folds = split_ids(samples, fold_count, [duplicate])
    assert sorted(sample_id for fold in folds for sample_id in fold["test"]) == ids
    assert folds == split_ids(samples[::-1], fold_count, [duplicate])
    for fold in folds:
        assert fold["train"]
        assert fold["test"]
        assert sorted(fold["train"] + fold["val"] + fold["test"]) == ids
        names = {sample_id: name for name, split in fold.items() for sample_id in split}
        assert names[duplicate[0]] == names[duplicate[1]]
        assert len({(sample.group, names[sample.id]) for sample in samples}) == len({s.group for s in samples})


def test_folds_are_balanced_and_stratified_across_predefined_splits():
    samples = [
        Sample(str(index), None, label=int(index < 5), split="test" if index < 9 else "train") for index in range(35)
    ]
    for fold in split_ids(samples, 5):
        assert {name: len(split) for name, split in fold.items()} == {"train": 24, "val": 4, "test": 7}
        assert Counter(int(sample_id) < 5 for sample_id in fold["test"])[True] == 1


def test_split_seed_changes_folds():
    samples = [Sample(str(index), None) for index in range(20)]
    assert split_ids(samples, 2, seed=0) != split_ids(samples, 2, seed=1)
