import pytest

import weedbench
from tests.support import files
from tests.support.annotations import write_coco_labels, write_yolo_labels
from weedbench import WeedbenchError

WEED_RESULT = {"image_id": 0, "category_id": 7, "bbox": [4, 6, 20, 12], "score": 0.8}


@pytest.fixture
def score_yolo(tmp_path):
    """Return a function that scores an exact detection of the only weed, and `text` for the image without objects."""

    def score_text(text):
        write_yolo_labels(tmp_path / "data")
        files.write_text(tmp_path / "predictions/plot ü.txt", "1 0.35 0.4 0.5 0.4 0.8\n")
        if text is not None:
            files.write_text(tmp_path / "predictions/bare.txt", text)
        return weedbench.score(data=tmp_path / "data", predictions=tmp_path / "predictions").iloc[0]

    return score_text


@pytest.fixture
def score_coco(tmp_path):
    def score_results(results):
        write_coco_labels(tmp_path / "data")
        path = files.write_text(tmp_path / "results.json", results)
        return weedbench.score(data=tmp_path / "data", predictions=path).iloc[0]

    return score_results


def test_yolo_false_positive_with_higher_score_halves_precision(score_yolo):
    row = score_yolo("1 0.5 0.5 0.2 0.2 0.9\n")
    assert [row["map"], row.precision_weed, row.recall_weed] == pytest.approx([0.5, 0.5, 1])


def test_image_without_yolo_file_has_no_detections(score_yolo):
    assert score_yolo(None)["map"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 0.5 0.5 0.2 0.2", "score"),
        ("1 0.5 0.5 0.2 0.2 90", "score from 0 to 1"),
        ("1 20 15 8 6 0.9", "fractions"),
        ("5 0.5 0.5 0.2 0.2 0.9", "unknown class 5"),
    ],
)
def test_invalid_yolo_line_is_reported_with_line_number(line, message, score_yolo):
    with pytest.raises(WeedbenchError, match=rf"bare\.txt:2: .*{message}"):
        score_yolo(f"\n{line}\n")


def test_coco_false_positive_with_higher_score_halves_precision(score_coco):
    row = score_coco([WEED_RESULT, WEED_RESULT | {"image_id": 1, "score": 0.9}])
    assert [row["map"], row.precision_weed, row.recall_weed] == pytest.approx([0.5, 0.5, 1])


@pytest.mark.parametrize("image_id", [0.0, "plot ü", "C:\\images\\plot ü.JPG"])
def test_coco_image_id_may_be_float_stem_or_path(image_id, score_coco):
    assert score_coco([WEED_RESULT | {"image_id": image_id}])["map"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"image_id": 9}, "image_id 9"), ({"bbox": [4, 6]}, "bbox"), ({"bbox": [4, 6, -1, 2]}, "non-negative")],
)
def test_invalid_coco_result_is_rejected(fields, message, score_coco):
    with pytest.raises(WeedbenchError, match=rf"results\.json: .*{message}"):
        score_coco([WEED_RESULT | fields])
