import numpy as np
import pytest

from tests.zoo.datasets.loading import (
    count_mask_pixels,
    load_valid_dataset,
)


@pytest.fixture(scope="module")
def dataset(shared):
    return load_valid_dataset("cwfid", shared / "data/cwfid")


@pytest.mark.slow
def test_split_sizes_follow_official_split(dataset):
    assert [len(samples) for samples in dataset.get_splits().values()] == [33, 6, 21]


@pytest.mark.slow
def test_validation_images_match_published_results(dataset):
    assert [int(sample.id[:3]) for sample in dataset.samples("val")] == [18, 20, 40, 42, 49, 53]


@pytest.mark.slow
def test_image_listed_in_both_splits_is_assigned_to_test(dataset):
    assert "028_image" in [sample.id for sample in dataset.samples("test")]


@pytest.mark.slow
def test_pixel_counts_match_reference(dataset):
    assert count_mask_pixels(dataset) == [69_580_840, 1_212_423, 4_322_897]


@pytest.mark.slow
def test_box_counts_match_reference(dataset):
    labels = np.concatenate([sample.labels for sample in dataset.samples()])
    assert np.bincount(labels).tolist() == [0, 162, 330]
