import pytest

import weedbench
from tests.support import REPOSITORY_ROOT, files
from weedbench import WeedbenchError
from weedbench.data.file_discovery import PREDICT_STATE_DIRECTORY


def test_missing_prediction_is_rejected(mask_dataset, predicted_masks):
    (predicted_masks / "p1.png").unlink()
    with pytest.raises(WeedbenchError, match="no prediction for 1 of 2"):
        weedbench.score(data=mask_dataset, predictions=predicted_masks)


def test_ambiguous_prediction_is_rejected(mask_dataset, predicted_masks):
    files.write_mask(predicted_masks / "P1_mask.png", [0, 1, 2])
    with pytest.raises(WeedbenchError, match="several files"):
        weedbench.score(data=mask_dataset, predictions=predicted_masks)


def test_file_with_prediction_suffix_is_preferred(mask_dataset, predicted_masks):
    files.write_random_image(predicted_masks / "p0_blurred.png")
    assert weedbench.score(data=mask_dataset, predictions=predicted_masks, task="masks").iou_weed[0] == 0.5


def test_missing_directory_is_rejected(mask_dataset, tmp_path):
    with pytest.raises(WeedbenchError, match="absent: no such file or directory"):
        weedbench.score(data=mask_dataset, predictions=tmp_path / "absent")


def test_masks_subdirectory_of_predict_is_scored(mask_dataset, tmp_path):
    (tmp_path / "out" / PREDICT_STATE_DIRECTORY).mkdir(parents=True)
    for stem in ("p0", "p1"):
        files.write_mask(tmp_path / f"out/masks/{stem}.png", [0, 1, 2])
        files.write_random_image(tmp_path / f"out/overlays/{stem}.jpg")
    assert weedbench.score(data=mask_dataset, predictions=tmp_path / "out/masks").miou[0] == 1


def test_output_directory_of_deblurrer_is_scored(tmp_path):
    files.write_random_image(tmp_path / "sharp/a.png")
    weedbench.predict(REPOSITORY_ROOT / "tests/format-1/bundle", tmp_path / "sharp", out=tmp_path / "out")
    actual = weedbench.score(data=tmp_path / "sharp", predictions=tmp_path / "out")
    assert actual.equals(weedbench.score(data=tmp_path / "sharp", predictions=tmp_path / "out/restored/a.png"))
