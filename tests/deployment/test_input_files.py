import pytest

from tests.support import files
from weedbench import WeedbenchError
from weedbench.deployment.input_files import build_input_files, find_input_paths
from weedbench.utils.band_names import RGB_BANDS


def list_names(directory, file_names, bands=RGB_BANDS):
    for name in file_names:
        files.write_text(directory / name, "")
    return [(file.name, file.output_stem) for file in build_input_files(*find_input_paths([directory]), bands, True)]


def test_names_are_relative_to_input_directory(tmp_path):
    assert list_names(tmp_path, ["b.jpg", "north/a.png"]) == [("b.jpg", "b"), ("north/a.png", "north/a")]


def test_hidden_files_and_other_file_types_are_skipped(tmp_path):
    assert list_names(tmp_path, ["._a.png", "a.png", "log.txt"]) == [("a.png", "a")]


def test_raw_file_is_listed_only_without_readable_version(tmp_path):
    assert list_names(tmp_path, ["a.DNG", "a.png", "b.DNG"]) == [("a.png", "a"), ("b.DNG", "b")]


def test_output_stem_keeps_suffix_if_stems_collide(tmp_path):
    assert list_names(tmp_path, ["A.tif", "a.png"]) == [("A.tif", "A.tif"), ("a.png", "a.png")]


def test_video_does_not_change_output_stem_of_image(tmp_path):
    assert list_names(tmp_path, ["a.jpg", "a.mov"]) == [("a.jpg", "a"), ("a.mov", "a")]


def test_files_of_bands_are_one_input(tmp_path):
    assert list_names(tmp_path, ["0001_nir.png", "0001_red.png"], ("nir", "red")) == [("0001.png", "0001")]


def test_missing_input_is_rejected(tmp_path):
    with pytest.raises(WeedbenchError, match="absent: no such file"):
        find_input_paths([tmp_path / "absent"])


def test_directory_without_images_is_rejected(tmp_path):
    with pytest.raises(WeedbenchError, match="no JPEG"):
        find_input_paths([tmp_path])
