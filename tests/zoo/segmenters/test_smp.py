import pytest
import segmentation_models_pytorch as smp
import timm
import torch
from torchvision.transforms.functional import normalize

import weedbench
from weedbench import WeedbenchError
from weedbench.training.budget import VALIDATION_COUNTS
from weedbench_zoo.segmenters.smp import WeedSeg

pytestmark = pytest.mark.slow


def test_weedseg_paper_recipe_uses_dice_and_stops_after_2000_steps_without_improvement():
    recipe = WeedSeg.paper_recipe
    assert recipe.loss is weedbench.dice_loss
    assert recipe.patience * recipe.steps / VALIDATION_COUNTS["paper"] == 2000


@torch.no_grad()
def test_weedseg_reproduces_smp_unet_from_its_checkpoint(tmp_path):
    reference = smp.Unet("resnet18", encoder_weights=None, classes=3).eval()
    torch.save({"model_state_dict": reference.state_dict()}, tmp_path / "model.h5")
    network = weedbench.create("segmenter", "weedseg:encoder=resnet18.tv_in1k", weights=tmp_path / "model.h5")
    images = torch.rand(1, 3, 64, 64)
    expected = reference(normalize(images, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]))
    torch.testing.assert_close(network(images), expected, atol=1e-4, rtol=1e-4)


@torch.no_grad()
@pytest.mark.parametrize(
    "name",
    [
        "dpt:encoder=eva02_tiny_patch14_224",
        "dpt:encoder=vit_tiny_patch16_224",
        "fpn:encoder=swin_tiny_patch4_window7_224",
        "segformer:encoder=eva02_tiny_patch14_224",
        "smp-unet:encoder=test_vit",
        "deeplabv3plus:encoder=test_vit",  # dilated
        "pspnet:encoder=test_vit",  # with three levels
    ],
)
def test_transformer_encoder_accepts_any_size(name):
    network = weedbench.create("segmenter", name, classes=2, pretrained=False)
    assert network(torch.rand(1, 3, 37, 101)).shape == (1, 2, 37, 101)


def test_vit_encoder_loads_position_embedding_of_pretraining_size(tmp_path):
    state = timm.create_model("test_vit").state_dict()
    torch.save(state, tmp_path / "vit.pth")
    network = weedbench.create("segmenter", "dpt:encoder=test_vit", pretrained=tmp_path / "vit.pth")
    assert network.net.model.encoder.model.pos_embed.equal(state["pos_embed"])


@pytest.mark.parametrize(
    ("kind", "name", "message"),
    [
        ("detector", "ssd:backbone=test_vit", "only stride 16"),
        ("segmenter", "deeplabv3plus:encoder=swin_tiny_patch4_window7_224", "dilates its encoder"),
        ("segmenter", "fpn:encoder=maxvit_pico_rw_256", "built for 256x256"),
    ],
)
def test_unsupported_encoder_error_names_cause(kind, name, message):
    with pytest.raises(WeedbenchError, match=message):
        weedbench.create(kind, name, pretrained=False)(torch.rand(1, 3, 64, 64))
