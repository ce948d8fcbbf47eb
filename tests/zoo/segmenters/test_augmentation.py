import pytest
import torch
from torch import nn
from torch.nn import functional as F

from weedbench import IGNORE, Recipe
from weedbench_zoo.segmenters.augmentation import AffineColorJitterStep, CopyPasteStep, paste_plants


def test_pasted_plant_brings_its_pixels_and_label_and_leaves_the_rest():
    images = torch.tensor([0.0, 1.0]).view(2, 1, 1, 1).expand(2, 1, 40, 40)
    masks = torch.zeros(2, 40, 40, dtype=torch.long)
    masks[0, 30:35, 30:35] = 1
    masks[1, 5:10, 5:10] = 2
    masks[1, 30:35, 5:10] = IGNORE
    pasted_images, pasted_masks = paste_plants(images, masks, radius=3)
    expected = masks[0].clone()
    expected[5:10, 5:10] = 2
    assert pasted_masks[0].equal(expected)
    assert pasted_images[0, 0, 5:10, 5:10].eq(1).all()
    assert pasted_images[0, 0, 20:].eq(0).all()


def capture_batch(step_class, recipe, blocks, mask_size):
    """Return the images and masks that a step trains on, for `blocks` scaled to 64 and to `mask_size` pixels."""
    batches = []

    def record_batch(output, masks):
        batches.append((inputs[0], masks))
        return output.mean()

    inputs = []
    network = nn.Conv2d(1, 1, 1)
    network.register_forward_pre_hook(lambda module, arguments: inputs.extend(arguments))
    step = step_class(network, recipe, record_batch)
    step(F.interpolate(blocks, 64), F.interpolate(blocks, mask_size)[:, 0].long(), 0)
    (batch,) = batches
    return batch


@pytest.mark.parametrize("augment", [True, False])
@pytest.mark.parametrize("mask_size", [64, 160])
def test_augmented_labels_stay_on_their_pixels(mask_size, augment):
    torch.manual_seed(0)
    blocks = (torch.rand(4, 1, 4, 4) > 0.7).float()
    images, masks = capture_batch(CopyPasteStep, Recipe(augment=augment), blocks, mask_size)
    assert masks.shape == (4, 64, 64)
    assert (images[:, 0] > 0.4).eq(masks).float().mean() > 0.95


@pytest.mark.parametrize("augment", [True, False])
@pytest.mark.parametrize("step_class", [AffineColorJitterStep, CopyPasteStep])
def test_patches_are_rotated_only_with_augment(step_class, augment):
    torch.manual_seed(0)
    blocks = torch.eye(4).expand(4, 1, 4, 4)  # equal patches, so that pasting changes no label
    _, masks = capture_batch(step_class, Recipe(augment=augment), blocks, 64)
    assert masks.equal(F.interpolate(blocks, 64)[:, 0].long()) != augment
