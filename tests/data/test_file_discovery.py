import pytest

from tests.support import files
from weedbench import files_in


@pytest.mark.parametrize(
    "excluded_paths",
    [
        [".hidden.png", "Thumbs.db", "__MACOSX/a.png"],
        ["results/records/field/a.json", "results/splits/a.json", "results/field-segmentation.csv"],
        ["records/field/a.json", "splits/a.json", "pictures/run/a.png"],
        ["leaderboards/pictures/a.png"],
        ["out/.weedbench-predict/state.json", "out/masks/a.png"],
    ],
    ids=["system", "results", "results_in_root", "leaderboards", "predictions"],
)
def test_files_in_excludes_system_files_and_outputs(excluded_paths, tmp_path):
    expected = files.write_text(tmp_path / "masks/a.png", "")
    for path in excluded_paths:
        files.write_text(tmp_path / path, "")
    assert files_in(tmp_path) == [expected]


def test_files_in_keeps_dataset_with_records_and_splits(tmp_path):
    names = ["field/images/a.png", "field/records/a.tfrecord", "field/splits/train.txt"]
    expected = [files.write_text(tmp_path / name, "") for name in names]
    assert files_in(tmp_path) == expected


def test_files_in_visits_symlink_cycle_once(tmp_path):
    expected = files.write_text(tmp_path / "images/a.png", "")
    (tmp_path / "images/parent").symlink_to(tmp_path)
    assert files_in(tmp_path) == [expected]
