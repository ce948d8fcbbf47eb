import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn
from torch.nn import functional as F

from weedbench.hardware import resolve_hardware
from weedbench.models.input_geometry import InputGeometry
from weedbench.plugins.config import ComponentConfig
from weedbench.tasks.segmentation import SegmentationPredictor

IMAGE = np.random.default_rng(0).integers(0, 256, (70, 150, 3), np.uint8)


def create_predictor(class_count, scale):
    torch.manual_seed(0)
    network = nn.Conv2d(3, class_count, 1, bias=False)
    network.weight.data -= network.weight.data.mean(1, keepdim=True)  # no class dominates
    config = ComponentConfig.from_name("segmenter", "linear", tile=64)
    return SegmentationPredictor(config, network, InputGeometry(scale), resolve_hardware("cpu", "float32"), class_count)


@pytest.mark.parametrize("class_count", [1, 2, 5])
@pytest.mark.parametrize("scale", [1, 0.5])
def test_mask_and_probabilities_follow_from_the_resized_logits(class_count, scale):
    predictor = create_predictor(class_count, scale)
    logits = F.interpolate(predictor.network(predictor.prepare_input(IMAGE)), IMAGE.shape[:2], mode="bilinear")[0]
    mask, probabilities = predictor.predict_probabilities(IMAGE)
    assert (mask != logits.argmax(0).numpy()).mean() < 1e-3
    np.testing.assert_array_equal(mask, predictor(IMAGE))
    np.testing.assert_allclose(probabilities, 255 * logits.softmax(0), atol=0.501)


def test_resized_input_is_within_one_level_of_the_training_patches():
    expected = np.asarray(Image.fromarray(IMAGE).resize((75, 35), Image.Resampling.BILINEAR))
    actual = 255 * create_predictor(2, 0.5).prepare_input(IMAGE)[0].permute(1, 2, 0)
    np.testing.assert_allclose(actual, expected, atol=1.001)


def test_tensor_input_gives_the_same_mask_as_an_array():
    predictor = create_predictor(3, 0.5)
    np.testing.assert_array_equal(predictor(torch.from_numpy(IMAGE)), predictor(IMAGE))
