"""The default losses, which plugins may also use."""

import torch
from torch import Tensor
from torch.nn import functional as F

from weedbench.data.sample import IGNORE


def psnr_loss(restored: Tensor, sharp: Tensor) -> Tensor:
    """Compute the negative PSNR, averaged over the images of a batch.

    Args:
        restored: The B x C x H x W network output.
        sharp: The target batch, in [0, 1].

    Returns:
        The scalar loss, in decibels.
    """
    return 10 * torch.log10((restored - sharp).square().mean((1, 2, 3)) + 1e-8).mean()


def dice_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Compute one minus the class mean of soft Dice, over all labelled pixels of a batch.

    Args:
        logits: B x classes x H x W unnormalized scores.
        labels: B x H x W class indices. Pixels labelled `IGNORE` do not contribute.

    Returns:
        The scalar loss.
    """
    labels = labels.flatten()  # the classes x pixels layout is twice as fast as its transpose
    probabilities = logits.movedim(1, 0).flatten(1).softmax(0) * (labels != IGNORE)
    one_hot = labels == torch.arange(len(probabilities), device=labels.device)[:, None]
    return 1 - (2 * (probabilities * one_hot).sum(1) / (probabilities + one_hot).sum(1).clamp_min(1e-6)).mean()


def cross_entropy_dice_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Compute the sum of the mean cross-entropy and `dice_loss`.

    Args:
        logits: B x classes x H x W unnormalized scores.
        labels: B x H x W class indices. Pixels labelled `IGNORE` do not contribute.

    Returns:
        The scalar loss, which is finite even if every pixel is ignored.
    """
    cross_entropy_sum = F.cross_entropy(logits, labels, ignore_index=IGNORE, reduction="sum")
    return cross_entropy_sum / (labels != IGNORE).sum().clamp_min(1) + dice_loss(logits, labels)
