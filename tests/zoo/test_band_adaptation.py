import pytest
import timm
import torch
from safetensors.torch import save_file

from weedbench_zoo.band_adaptation import adapt_input_weight
from weedbench_zoo.classifiers.timm_models import TimmClassifier

RGB_WEIGHT = torch.tensor([2.0, 20.0, 200.0]).view(1, 3, 1, 1)


@pytest.mark.parametrize(
    ("bands", "expected"),
    [
        (["nir"], [222]),
        (["blue", "green", "red"], [200, 20, 2]),
        (["nir", "red", "ndvi"], [20, 2, 200]),
        (["nir", "red"], [120, 102]),
        (["red", "green", "blue", "nir"], [2, 10, 200, 10]),
    ],
)
def test_filters_are_divided_among_bands(bands, expected):
    assert adapt_input_weight(RGB_WEIGHT, bands).flatten().tolist() == expected


@pytest.mark.slow
def test_pretrained_classifier_matches_colors_by_name(tmp_path):
    save_file(timm.create_model("test_resnet").state_dict(), tmp_path / "pretrained.safetensors")
    images = torch.rand(1, 3, 96, 96)
    logits = []
    for bands, indices in [(("red", "green", "blue"), [0, 1, 2]), (("blue", "nir", "green", "red"), [2, 1, 1, 0])]:
        network = TimmClassifier(2, "test_resnet", band_names=bands)
        network.load_pretrained(tmp_path / "pretrained.safetensors")
        logits.append(network.eval().model.forward_features(network.normalise(images[:, indices])))
    torch.testing.assert_close(*logits, atol=1e-4, rtol=1e-4)
