"""The public stem and YOLO functions that the dataset readers use."""

import pytest

import weedbench
from tests.support import files


@pytest.mark.parametrize("stem", ["Plot7", "plot7_mask", "img_plot7", "plot7-blurred", "plot7.jpg", "plot7_rgb_gt"])
def test_normalize_stem_strips_role_affixes(stem):
    assert weedbench.normalize_stem(stem) == "plot7"


@pytest.mark.parametrize("stem", ["mask", "unmask", "plot7_pred"])
def test_normalize_stem_preserves_other_stems(stem):
    assert weedbench.normalize_stem(stem) == stem


@pytest.mark.parametrize(
    ("stem", "expected"), [("plot7_pred", "plot7"), ("plot7_restored_mask", "plot7"), ("image_pred", "image")]
)
def test_normalize_stem_strips_prediction_suffixes_on_request(stem, expected):
    assert weedbench.normalize_stem(stem, strip_prediction_suffixes=True) == expected


@pytest.mark.parametrize("path_text", ["C:\\data\\Plot.7.JPG", "/data/plot.7.png\n", "plot.7"])
def test_extract_stem_removes_directories_and_image_extension(path_text):
    assert weedbench.extract_stem(path_text) == "plot.7"


def test_parse_yolo_file_reads_score(tmp_path):
    path = files.write_text(tmp_path / "a.txt", "\n1 0.5 0.5 0.5 0.25 0.8\n")
    expected = weedbench.YoloObject(1, [0.25, 0.375, 0.75, 0.625], polygon=None, score=0.8, line_number=2)
    assert weedbench.parse_yolo_file(path, has_scores=True) == ([expected], [])


def test_parse_yolo_file_reports_missing_score(tmp_path):
    path = files.write_text(tmp_path / "a.txt", "\n1 0.5 0.5 0.2 0.2\n")
    _, (problem,) = weedbench.parse_yolo_file(path, has_scores=True)
    assert problem.line == 2
    assert "and a score" in problem.cause


def test_parse_yolo_file_reports_invalid_encoding(tmp_path):
    path = files.write_text(tmp_path / "a.txt", "1 0.5 0.5 0.2 0.2", "utf-16")
    _, (problem,) = weedbench.parse_yolo_file(path)
    assert "not UTF-8" in problem.cause
