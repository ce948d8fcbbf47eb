import numpy as np
import pytest

import weedbench
from tests.support import files
from weedbench.data.band_files import write_image

BAND_DATASET = """
import numpy as np, weedbench
def build():
    image = np.random.default_rng(0).integers(0, 250, (20, 30, len(BANDS)), np.uint8)
    return weedbench.Dataset(["soil"], [weedbench.Sample("a", image, mask=image[..., 0] * 0)], bands=BANDS)
"""


def test_score_adds_metric_columns(mask_dataset, predicted_masks, cli):
    metrics = ["--metric", "plant-recall", "--metric", "spray:cell_size=1"]
    (row,) = cli("score", "--data", mask_dataset, "--predictions", predicted_masks, *metrics, "--json")
    columns = ("plant_recall_crop", "plant_recall_weed", "weed_hit_rate", "crop_hit_rate")
    assert [row[column] for column in columns] == [1, 0.5, 0.5, 0]


def test_score_separates_variants_of_one_metric(mask_dataset, predicted_masks):
    table = weedbench.score(data=mask_dataset, predictions=predicted_masks, metric=["spray:cell_size=1", "spray"])
    assert table[["crop_hit_rate@spray:cell_size=1.0", "crop_hit_rate"]].to_numpy().tolist() == [[0, 0.5]]


def test_score_rejects_metric_of_another_task(mask_dataset, predicted_masks):
    with pytest.raises(weedbench.WeedbenchError, match="'lpips' scores restoration, not segmentation"):
        weedbench.score(data=mask_dataset, predictions=predicted_masks, metric="lpips")


@pytest.mark.parametrize("bands", [("nir",), ("nir", "red"), ("blue", "green", "red", "rededge", "nir")])
def test_restored_images_may_have_any_bands(bands, tmp_path):
    data = str(files.write_text(tmp_path / "data.py", f"BANDS = {bands}\n{BAND_DATASET}"))
    (sample,) = weedbench.create("dataset", data).entries
    write_image(tmp_path / "a.tif", sample.image + np.uint8(5), bands)
    (row,) = weedbench.score(data=data, predictions=tmp_path / "a.tif").itertuples()
    assert (row.task, row.psnr) == ("restored", pytest.approx(20 * np.log10(255 / 5)))
    assert 0.99 < row.ssim < 1
