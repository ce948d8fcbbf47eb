"""Predicted classes match the dataset's by name, or by the only numbering that fits."""

import shutil

import pytest
from PIL import Image

import weedbench
from tests.deployment.helpers import train_run, write_field_image
from tests.support import files, get_tiny_plugin
from weedbench import WeedbenchError
from weedbench.data.mask_classes import create_class_chunk

CROP_BOX = [0, 0, 20, 15]
WEED_BOX = [20, 15, 20, 15]
REORDERED_CLASSES = 'root = "field"\n[classes]\n2 = "Weed"\n0 = "background"\n1 = "crop"\n'


@pytest.fixture
def box_dataset(tmp_path):
    files.write_random_image(tmp_path / "data/images/a.png")
    files.write_text(tmp_path / "data/classes.txt", "crop\nweed\n")
    files.write_text(tmp_path / "data/labels/a.txt", "0 0.25 0.25 0.5 0.5\n1 0.75 0.75 0.5 0.5\n")
    return tmp_path / "data"


@pytest.fixture
def score_results(box_dataset, tmp_path):
    def score(boxes, **options):
        results = [{"image_id": "a", "category_id": key, "bbox": box, "score": 0.9} for key, box in boxes.items()]
        path = files.write_text(tmp_path / "results.json", results)
        return weedbench.score(data=box_dataset, predictions=path, **options).iloc[0]

    return score


@pytest.mark.parametrize("first_id", [0, 1])
def test_only_numbering_that_fits_is_used(first_id, score_results, caplog):
    assert score_results({first_id: CROP_BOX, first_id + 1: WEED_BOX}).map50 == pytest.approx(1)
    assert ("1=crop, 2=weed" in caplog.text) == (first_id == 1)


def test_ambiguous_numbering_needs_encoding(score_results):
    with pytest.raises(WeedbenchError, match=r"--encoding labels \(1=weed\).*--encoding from-1 \(1=crop\)"):
        score_results({1: CROP_BOX})
    assert score_results({1: CROP_BOX}, encoding="from-1").ap50_crop == pytest.approx(1)
    assert score_results({1: CROP_BOX}, encoding="labels").ap50_crop == 0


def test_class_ids_that_fit_no_numbering_are_rejected(score_results):
    with pytest.raises(WeedbenchError, match="unknown class 2"):
        score_results({0: CROP_BOX, 2: WEED_BOX})


def test_box_table_matches_by_name(box_dataset, tmp_path):
    table = "class,score,x1,y1,x2,y2\nWeed,0.9,20,15,40,30\ncrop,0.8,0,0,20,15\n"
    path = files.write_text(tmp_path / "boxes/a.csv", table)
    files.write_text(tmp_path / "boxes/summary.csv", "photo,count\n")
    assert weedbench.score(data=box_dataset, predictions=path.parent)["map"][0] == pytest.approx(1)
    files.write_text(path, table.replace("crop", "maize"))
    with pytest.raises(WeedbenchError, match=r"a\.csv:3: the class 'maize'"):
        weedbench.score(data=box_dataset, predictions=path.parent)


def test_detection_inside_crowd_is_ignored(tmp_path):
    files.write_random_image(tmp_path / "data/a.png")
    annotations = [
        {"id": index, "image_id": 1, "category_id": 1, "bbox": box, "iscrowd": index}
        for index, box in enumerate([CROP_BOX, WEED_BOX])
    ]
    images = [{"id": 1, "file_name": "a.png", "width": 40, "height": 30}]
    content = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "weed"}]}
    files.write_text(tmp_path / "data/annotations.json", content)
    results = [
        {"image_id": 1, "category_id": 1, "bbox": box, "score": score}
        for box, score in (([22, 17, 5, 5], 0.9), (CROP_BOX, 0.8))
    ]
    path = files.write_text(tmp_path / "results.json", results)
    assert weedbench.score(data=tmp_path / "data", predictions=path).map50[0] == pytest.approx(1)


def test_mask_with_unknown_class_name_needs_encoding(mask_dataset, tmp_path):
    for name in ("p0", "p1"):
        chunk = create_class_chunk(["soil", "maize", "weed"])
        files.write_image(tmp_path / f"masks/{name}.png", files.create_class_mask(), pnginfo=chunk)
    with pytest.raises(WeedbenchError, match=r"'maize' is not among.*--encoding indices"):
        weedbench.score(data=mask_dataset, predictions=tmp_path / "masks")
    assert weedbench.score(data=mask_dataset, predictions=tmp_path / "masks", encoding="indices").miou[0] == 1


@pytest.mark.slow
def test_masks_of_predict_match_reordered_classes(mask_dataset, tmp_path):
    run = train_run(tmp_path / "run", seg=get_tiny_plugin("ChannelSegmenter"), scheme="sharp-sharp")
    run.predict([write_field_image(tmp_path / f"images/p{index}.png") for index in (0, 1)], out=tmp_path / "out")
    mask_dataset.write_text(REORDERED_CLASSES)
    copied_masks = shutil.copytree(tmp_path / "out/masks", tmp_path / "copied")
    assert weedbench.score(data=mask_dataset, predictions=copied_masks).miou[0] == 1

    for path in (tmp_path / "out/masks").iterdir():  # release 0.2.0 wrote no text chunk
        with Image.open(path) as mask:
            mask.copy().save(path)
    assert weedbench.score(data=mask_dataset, predictions=tmp_path / "out").miou[0] == 1
