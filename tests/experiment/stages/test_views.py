import json

import numpy as np
import pytest

from tests.experiment.helpers import DEBLURRER, SEGMENTER

pytestmark = pytest.mark.slow


def test_test_images_depend_on_blur_seed_but_not_on_training_seed(run):
    table = run(seg=SEGMENTER, scheme="sharp-blurred", seed=[0, 1], blur=["trajectory", "trajectory:seed=1"])
    assert table.psnr[0] == table.psnr[1] != table.psnr[2]
    assert table.board[0] == table.board[1] != table.board[2]


def test_mixed_variant_pools_sharp_and_blurred_images(run):
    table = run(seg=SEGMENTER, scheme=["sharp-sharp", "sharp-blurred", "sharp-mixed"])
    sharp, blurred, mixed = (np.array(json.loads(confusion)) for confusion in table.confusion)
    np.testing.assert_array_equal(mixed, sharp + blurred)
    assert list(table.test_images) == [2, 2, 4]


def test_mixed_restored_variant_restores_sharp_and_blurred_images(run):
    (row,) = run(deblur=DEBLURRER, seg=SEGMENTER, scheme="mixed-mixed_restored").itertuples()
    assert sorted(stage.source.name for stage in run.stages if stage.name == "restore") == ["blurred", "sharp"]
    assert row.test_images == 4


def test_augmented_training_keeps_blurred_test_images(run):
    blurred, augmented = run(seg=SEGMENTER, scheme=["sharp-blurred", "augmented-blurred"]).psnr
    assert augmented == blurred


def test_restored_variant_without_deblurrer_equals_blurred_variant(run):
    blurred, restored = run(deblur="none", seg=SEGMENTER, scheme=["sharp-blurred", "sharp-restored"]).itertuples()
    assert (restored.miou, restored.psnr) == (blurred.miou, blurred.psnr)
