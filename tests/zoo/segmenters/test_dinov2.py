from dataclasses import replace

import pytest
import timm
import torch

import weedbench
from weedbench.models.factory import build_network, load_initial_weights
from weedbench.plugins.config import resolve_component


@pytest.fixture(scope="module")
def vit_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("vit") / "vit.pth"
    torch.save(timm.create_model("test_vit").state_dict(), path)
    return path


@pytest.mark.slow
@pytest.mark.network
@torch.no_grad()
def test_published_transformer_gives_timm_features_on_grid_of_stride_16(download_weights):
    reference = timm.create_model("vit_small_patch14_dinov2", dynamic_img_size=True).eval()
    reference.load_state_dict(download_weights("vit_small_patch14_dinov2.lvd142m"))
    encoder = weedbench.create("segmenter", "dinov2").net.encoder
    token_maps = []
    encoder.projections[-1].register_forward_pre_hook(lambda module, inputs: token_maps.extend(inputs))
    encoder(torch.full((1, 3, 64, 96), 0.5))
    expected = reference.forward_features(torch.full((1, 3, 56, 84), 0.5))[:, 1:].mT.reshape(1, -1, 4, 6)
    torch.testing.assert_close(token_maps, [expected], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", ["dinov2", "fpn"])
def test_pretrained_transformer_takes_two_bands_at_lower_learning_rate(name, vit_file):
    config = resolve_component("segmenter", f"{name}:encoder=test_vit", pretrained=vit_file)
    config = replace(config, bands=("nir", "red"))
    network = build_network(config, 3).eval()
    load_initial_weights(network, config)
    (transformer,) = [module for module in network.modules() if getattr(module, "lr_share", 1) < 1]
    assert transformer.pos_embed.equal(torch.load(vit_file)["pos_embed"])
    assert network(torch.rand(1, 2, 64, 96)).shape == (1, 3, 64, 96)


def test_frozen_option_freezes_only_transformer():
    network = weedbench.create("segmenter", "dinov2:encoder=test_vit,frozen=true", pretrained=False)
    assert all(parameter.requires_grad != ("transformer" in key) for key, parameter in network.named_parameters())


def test_convolutional_encoder_is_rejected():
    with pytest.raises(weedbench.WeedbenchError, match="encoder must be a plain timm ViT"):
        weedbench.create("segmenter", "dinov2:encoder=resnet18", pretrained=False)
