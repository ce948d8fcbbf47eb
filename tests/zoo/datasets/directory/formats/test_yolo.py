import numpy as np
import pytest

from tests.support import files
from tests.zoo.datasets.loading import (
    load_directory,
)
from weedbench import WeedbenchError


def create_dataset(root, label_text):
    files.write_random_image(root / "a.jpg")
    files.write_text(root / "classes.txt", "crop")
    files.write_text(root / "a.txt", label_text)
    return load_directory(root)


def test_every_invalid_line_is_reported_with_its_number(tmp_path):
    expected_message_by_line = {
        "0 0.5 0.5 0 0.2": "zero-area",
        "3 0.5 0.5 0.1 0.1": "unknown class 3",
        "0 0,5 0,5 0,1 0,1": "0,5",
        "0 20 20 9 9": "not pixels",
    }
    dataset = create_dataset(tmp_path, "\n".join(["0 0.5 0.5 0.2 0.2", *expected_message_by_line]))
    cause_by_line_number = {problem.line: problem.cause for problem in dataset.get_all_problems() if problem.fatal}
    assert sorted(cause_by_line_number) == [2, 3, 4, 5]
    for line_number, expected_message in enumerate(expected_message_by_line.values(), 2):
        assert expected_message in cause_by_line_number[line_number]


def test_box_exceeding_image_is_clipped_with_warning(tmp_path):
    dataset = create_dataset(tmp_path, "0 .9 .5 .6 .2")
    (problem,) = dataset.get_all_problems()
    assert "a.txt:1:" in str(problem)
    assert "clipped" in problem.cause
    np.testing.assert_allclose(dataset.samples()[0].boxes, [[24, 12, 40, 18]])


def test_rounding_error_is_clipped_without_warning(tmp_path):
    dataset = create_dataset(tmp_path, "0 0.5 0.5 1.000001 1")
    assert dataset.get_all_problems() == []
    assert dataset.samples()[0].boxes.tolist() == [[0, 0, 40, 30]]


def test_missing_class_names_error_contains_toml_template(tmp_path):
    files.write_random_image(tmp_path / "a.jpg")
    files.write_text(tmp_path / "a.txt", "0 0.5 0.5 0.2 0.2")
    with pytest.raises(WeedbenchError, match=r"(?s)no data\.yaml.*\[classes\]\n0 = "):
        load_directory(tmp_path).samples()


@pytest.mark.parametrize(("shape", "keypoints"), [("[1, 2]", "0.5 0.5"), ("[2, 3]", "0.5 0.5 2 0 0 0")])
def test_keypoints_are_not_read_as_polygon(shape, keypoints, tmp_path):
    files.write_text(tmp_path / "data.yaml", f"kpt_shape: {shape}")
    dataset = create_dataset(tmp_path, f"0 0.5 0.5 0.5 0.2 {keypoints}")
    (sample,) = dataset.samples()
    np.testing.assert_allclose(sample.boxes, [[10, 12, 30, 18]])
    assert sample.mask is None
    assert "keypoints are not read" in dataset.problems[0].cause


def test_undeclared_keypoints_are_rejected_with_hint(tmp_path):
    with pytest.raises(WeedbenchError, match="kpt_shape"):
        create_dataset(tmp_path, "0 0.5 0.5 0.5 0.2 0.5 0.5 2").samples()


def test_class_names_given_as_one_string_are_rejected(tmp_path):
    files.write_text(tmp_path / "data.yaml", "names: crop")
    with pytest.raises(WeedbenchError, match=r"data\.yaml: `names` must be a list"):
        create_dataset(tmp_path, "")


def create_partially_labeled_dataset(root, unlabeled_names, extra_label_stems=()):
    for name in ("b", "c", *unlabeled_names):
        files.write_random_image(root / f"{name}.jpg")
    for stem in ("b", "c", *extra_label_stems):
        files.write_text(root / f"{stem}.txt", "0 0.5 0.5 0.2 0.2")
    return create_dataset(root, "0 0.5 0.5 0.2 0.2")


def test_image_without_label_file_has_no_objects(tmp_path):
    dataset = create_partially_labeled_dataset(tmp_path, ["soil"])
    assert [len(sample.boxes) for sample in dataset.samples()] == [1, 1, 1, 0]
    assert "1 of 4 images have no label file" in dataset.problems[0].cause


@pytest.mark.parametrize(
    ("unlabeled_names", "extra_label_stems"), [(["x", "y", "z"], []), (["test/x"], []), (["plot_1"], ["plot-01"])]
)
def test_label_files_that_seem_lost_are_rejected(unlabeled_names, extra_label_stems, tmp_path):
    with pytest.raises(WeedbenchError, match='unlabelled = "empty"'):
        create_partially_labeled_dataset(tmp_path, unlabeled_names, extra_label_stems).samples()
