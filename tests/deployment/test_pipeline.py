import numpy as np
import pytest

import weedbench
from tests.support import SMALL_DEMO
from weedbench import WeedbenchError
from weedbench.metrics.confusion import compute_confusion_matrix
from weedbench.results.store import ResultStore
from weedbench.utils.hashing import create_rng

pytestmark = pytest.mark.slow


def test_pipeline_reproduces_masks_that_run_was_scored_on(learned_run):
    (record,) = (record for record in ResultStore(learned_run.records).read_records() if record.run == learned_run.id)
    pipeline = learned_run.load(precision="float32")
    blur = weedbench.create("blur", "trajectory")
    samples = weedbench.create("dataset", SMALL_DEMO).samples("test")
    for sample, statistics in zip(samples, record.images, strict=True):
        mask = pipeline(blur(sample.image, create_rng("blur", 0, sample.id))).mask
        assert compute_confusion_matrix(sample.mask, mask, 3).tolist() == statistics["confusion"]


@pytest.mark.parametrize(
    "image",
    [np.zeros((8, 8, 3)), np.zeros((8, 8), np.uint8), np.zeros((0, 8, 3), np.uint8)],
    ids=["float", "grayscale", "empty"],
)
def test_pipeline_rejects_invalid_array(image, exact_run):
    with pytest.raises(WeedbenchError, match=f"uint8 of shape.*not {image.dtype}"):
        exact_run.load()(image)


@pytest.mark.parametrize("seed", range(4))
def test_tiling_does_not_change_pixelwise_outputs(seed, exact_run):
    rng = np.random.default_rng(seed)
    image = rng.integers(1, 255, (*rng.integers(1, 1400, 2), 3), np.uint8)
    prediction = exact_run.load(precision="float32")(image)
    np.testing.assert_array_equal(prediction.restored, image)
    np.testing.assert_array_equal(np.take_along_axis(image, prediction.mask[..., None], 2)[..., 0], image.max(2))
