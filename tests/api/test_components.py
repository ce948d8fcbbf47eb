import pytest
import torch

import weedbench


@pytest.mark.slow
@pytest.mark.network
def test_created_gan_trains_generator_and_discriminators(download_weights):
    download_weights("vgg16.tv_in1k")
    network = weedbench.create("deblurrer", "deblurganv2:backbone=mobilenet,perceptual=vgg16,pretrained=false").net
    step = network.training_step(network.train(), network.paper_recipe, None)
    images = torch.rand(1, 3, 64, 64)
    patch_discriminator, full_discriminator = step.discriminators
    layers = {
        "head": network.final,
        "backbone": network.backbone.conv_stem,
        "patch discriminator": patch_discriminator.model[0],
        "full discriminator": full_discriminator.model[0],
        "perceptual features": step.features[0],
    }

    def find_frozen_layers(step_index):
        previous_weights = {name: layer.weight.clone() for name, layer in layers.items()}
        step(images, images.flip(2), step_index)
        return {name for name, layer in layers.items() if layer.weight.equal(previous_weights[name])}

    assert find_frozen_layers(0) == {"backbone", "perceptual features"}
    assert find_frozen_layers(3000) == {"perceptual features"}
