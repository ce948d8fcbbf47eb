import pytest
import torch
from torch import nn

from weedbench import IGNORE, cross_entropy_dice_loss, dice_loss

each_loss = pytest.mark.parametrize("loss", [dice_loss, cross_entropy_dice_loss])


@pytest.fixture
def batch():
    """Return logits and labels whose last two columns are ignored."""
    generator = torch.Generator().manual_seed(0)
    labels = torch.randint(3, (2, 4, 6), generator=generator)
    labels[..., 4:] = IGNORE
    return torch.randn(2, 3, 4, 6, generator=generator, requires_grad=True), labels


@each_loss
def test_ignored_pixels_do_not_change_loss(loss, batch):
    logits, labels = batch
    assert loss(logits, labels).item() == pytest.approx(loss(logits[..., :4], labels[..., :4]).item())


@each_loss
def test_ignored_pixels_have_zero_gradient(loss, batch):
    logits, labels = batch
    assert not torch.autograd.grad(loss(logits, labels), logits)[0][..., 4:].any()


@each_loss
def test_loss_is_finite_if_every_pixel_is_ignored(loss, batch):
    logits, labels = batch
    assert loss(logits, torch.full_like(labels, IGNORE)).isfinite()


def test_dice_loss_of_uniform_prediction_equals_manual_computation():
    actual = dice_loss(torch.zeros(1, 2, 1, 4), torch.tensor([[[0, 0, 0, 1]]]))
    assert actual.item() == pytest.approx(1 - (3 / 5 + 1 / 3) / 2)


def test_dice_loss_of_confident_prediction_equals_manual_computation():
    logits = 50.0 * nn.functional.one_hot(torch.tensor([[[0, 1], [1, 1]]])).movedim(-1, 1)
    assert dice_loss(logits, torch.tensor([[[0, 0], [1, IGNORE]]])).item() == pytest.approx(1 - 2 / 3)
