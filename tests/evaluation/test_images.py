import shutil

import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio

import weedbench
from tests.support import files
from weedbench import WeedbenchError

SWAPPED_CLASSES = 'root = "field"\n[classes]\n0 = "soil"\n2 = "crop"\n1 = "weed"\n'


def test_masks_are_scored_without_images(mask_dataset, predicted_masks, tmp_path):
    shutil.rmtree(tmp_path / "field/images")
    row = weedbench.score(data=mask_dataset, predictions=predicted_masks).iloc[0]
    assert [row.iou_soil, row.iou_crop, row.iou_weed] == pytest.approx([1, 100 / 116, 0.5])


def test_ambiguous_encoding_is_rejected(mask_dataset, predicted_masks):
    mask_dataset.write_text(SWAPPED_CLASSES)
    with pytest.raises(WeedbenchError, match="--encoding"):
        weedbench.score(data=mask_dataset, predictions=predicted_masks)


@pytest.mark.parametrize(("encoding", "expected_iou"), [("labels", 0.5), ("indices", 16 / (66 + 66))])
def test_encoding_selects_meaning_of_mask_values(encoding, expected_iou, mask_dataset, predicted_masks):
    mask_dataset.write_text(SWAPPED_CLASSES)
    assert (
        weedbench.score(data=mask_dataset, predictions=predicted_masks, encoding=encoding).iou_crop[0] == expected_iou
    )


def test_mask_of_wrong_size_is_rejected(mask_dataset, predicted_masks):
    files.write_mask(predicted_masks / "p1.png", [0, 1, 2], width=41)
    with pytest.raises(WeedbenchError, match=r"p1\.png: size mismatch: 41x30.*40x30"):
        weedbench.score(data=mask_dataset, predictions=predicted_masks)


def test_psnr_of_restored_images_matches_skimage(tmp_path):
    sharp = weedbench.read_image(files.write_random_image(tmp_path / "sharp/a.png"))
    files.write_image(tmp_path / "predictions/a_restored.png", sharp // 2)
    actual = weedbench.score(data=tmp_path / "sharp", predictions=tmp_path / "predictions").psnr[0]
    assert actual == pytest.approx(peak_signal_noise_ratio(sharp, sharp // 2))


def test_restored_16_bit_file_is_read_at_bit_depth_of_dataset(tmp_path):
    sharp = np.random.default_rng(0).integers(10, 256, (16, 16), np.uint16)
    files.write_image(tmp_path / "sharp/a.png", sharp * 16)
    files.write_image(tmp_path / "predictions/a.png", (sharp - 10) * 16)
    actual = weedbench.score(data=tmp_path / "sharp", predictions=tmp_path / "predictions").psnr[0]
    assert actual == pytest.approx(20 * np.log10(255 / 10))
