import numpy as np
import pytest

from weedbench import Dataset, Sample, WeedbenchError


def create_samples(count, **options):
    images = np.random.default_rng(0).integers(0, 256, (count, 16, 16, 3), np.uint8)
    return [Sample(str(index), image, **options) for index, image in enumerate(images)]


def test_constructor_accepts_samples_keyword():
    samples = create_samples(1)
    assert Dataset(classes=[], samples=samples).samples() == samples


def test_declared_class_without_labels_is_a_warning():
    (problem,) = Dataset(["crop", "weed"], create_samples(3, label=0)).get_all_problems()
    assert not problem.fatal
    assert "'weed'" in problem.cause


def test_pin_splits_overrides_draw():
    dataset = Dataset([], create_samples(10))
    dataset.pin_splits({str(index): "test" for index in range(8)})
    assert [sample.id for sample in dataset.samples("test")] == list("01234567")


def test_pins_that_leave_no_test_image_are_an_error():
    dataset = Dataset([], create_samples(3))
    dataset.pin_splits({"0": "train", "1": "train", "2": "val"})
    with pytest.raises(WeedbenchError, match="test split is empty"):
        dataset.samples("test")


def test_first_mask_class_is_background_by_default():
    samples = create_samples(1, mask=np.zeros((16, 16), np.uint8))
    assert Dataset(["mud", "maize"], samples).get_class_roles() == ["background", "crop"]
    assert Dataset(["maize", "soil"], samples).get_class_roles() == ["crop", "background"]


def test_test_class_without_training_images_is_a_warning():
    samples = create_samples(2, label=0, split="train")
    samples[1].label = 1
    samples[1].split = "test"
    (problem,) = Dataset(["crop", "weed"], samples).get_all_problems()
    assert not problem.fatal
    assert "'weed' occurs in the test split" in problem.cause


def test_splits_follow_changes_after_first_draw():
    dataset = Dataset([], create_samples(30))
    first_test_split = dataset.samples("test")
    dataset.split_seed = 1
    assert dataset.samples("test") != first_test_split
    dataset.pin_splits({sample.id: "test" for sample in dataset.entries[:20]})
    assert set(dataset.entries[:20]) <= set(dataset.samples("test"))
    dataset.entries[0].split = "test"
    assert dataset.samples("test") == dataset.entries[:1]


def test_modifying_returned_split_does_not_change_dataset():
    dataset = Dataset([], create_samples(10))
    dataset.samples("test").clear()
    assert dataset.samples("test")
