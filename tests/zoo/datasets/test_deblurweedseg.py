import numpy as np
import pytest

import weedbench
from tests.support import files
from tests.zoo.datasets.loading import (
    load_valid_dataset,
)

BACKGROUND = (199, 199, 199)
SORGHUM = (31, 119, 180)
WEED = (255, 127, 14)


@pytest.fixture
def root(tmp_path):
    """Write one mosaic for each split. Each image tile is filled with 10 * mosaic_number + column."""
    for mosaic_number, split in enumerate(("train", "val", "test"), 1):
        mosaic = np.full((268, 532, 3), 255, np.uint8)
        for column, mask_color in enumerate((BACKGROUND, SORGHUM, BACKGROUND, WEED)):
            left = 4 + 132 * column
            mosaic[4:132, left : left + 128] = 10 * mosaic_number + column
            mosaic[136:264, left : left + 128] = mask_color
        files.write_image(tmp_path / f"data/gt/000{mosaic_number}.png", mosaic[:, :268])
        files.write_image(tmp_path / f"data/gt_testset/000{mosaic_number}.png", mosaic)
        files.write_text(tmp_path / f"data/splits/{split}.csv", f"filename\r\n000{mosaic_number}\r\n")
    return tmp_path


def test_mosaic_is_cropped_into_sharp_and_blurred_samples(root):
    (sample,) = load_valid_dataset("deblurweedseg", root).samples("test")
    tiles = [sample.image, sample.twin.image, sample.mask, sample.twin.mask]
    assert sample.id == "0003"
    assert [np.unique(tile).tolist() for tile in tiles] == [[30], [31], [0], [1]]


def test_pairs_are_not_aligned(root):
    assert not load_valid_dataset("deblurweedseg", root).aligned_pairs


def test_redrawn_masks_apply_to_test_split_only(root):
    dataset = load_valid_dataset("deblurweedseg", root, redrawn_masks=True)
    assert [sample.twin.mask.max() for sample in dataset.samples()] == [1, 1, 2]


def test_redrawn_masks_option_appears_in_dataset_name(root):
    assert load_valid_dataset("deblurweedseg", root, redrawn_masks=True).name == "deblurweedseg:redrawn_masks=true"


def test_mosaic_of_wrong_size_is_reported(root):
    files.write_random_image(root / "data/gt/0001.png", 532, 200)
    assert "expected a mosaic" in str(weedbench.check_data("deblurweedseg", root).problems)
