"""Training hyperparameters and learning rate schedules."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import Tensor

Schedule = Callable[[int, int], float]
"""Maps a 0-based step index and the total step count to a multiplier of the recipe's learning rate."""


def cosine(warmup: float = 0.0, floor: float = 0.0) -> Schedule:
    """Create a learning rate schedule with a linear warmup followed by cosine decay.

    Args:
        warmup: The fraction of all steps over which the multiplier rises to 1.
        floor: The multiplier that the decay approaches at the end of training.

    Returns:
        A value for `Recipe.schedule`.
    """

    def compute_multiplier(step: int, step_count: int) -> float:
        warmup_steps = math.ceil(warmup * step_count)
        if step < warmup_steps:
            return (step + 1) / warmup_steps
        angle = math.pi * (step - warmup_steps) / (step_count - warmup_steps)
        return floor + (1 - floor) * (1 + math.cos(angle)) / 2

    return compute_multiplier


@dataclass(frozen=True)
class Recipe:
    """The training hyperparameters of a network.

    A network declares one as `recipe`, for the quick, standard and long budgets, and one as `paper_recipe`, for the
    paper budget. The component options `lr`, `batch`, `crop`, `augment`, `distillation_weight` and
    `distillation_temperature` override the fields of the same name.

    Attributes:
        lr: The peak learning rate.
        batch: The batch size.
        crop: The height and width of a training patch, in pixels.
        betas: Adam's decay rates for the first and second moment.
        weight_decay: The weight decay coefficient.
        decoupled_decay: True selects AdamW; False selects Adam with L2 regularization.
        momentum: If set, the optimizer is SGD with this momentum instead of Adam.
        clip: The maximum total gradient norm; None disables clipping.
        schedule: The learning rate multiplier of each step.
        loss: A function of the output and the target that replaces the network's `loss`.
        initialise: A function that initializes the network in place before training, unless `weights=` is passed.
        augment: Whether to augment patches, with flips and 90-degree rotations that are applied after any blur.
        mosaic: The fraction of a detector's patches that are mosaics of four images.
        patience: Early stopping: the number of validations without a new best score after which training ends.
        resize: If set, images are resized to a square of this size, in training and in inference.
        steps: The step count of a paper recipe.
        epochs: The length of a paper recipe in passes over the training images, if `steps` is not set.
        scale: The factor by which a segmenter's input is resized. If set, it overrides `large_image_scale`.
        warp: If set, images are randomly mirrored, rotated by any angle and zoomed by up to this factor before any
            on-the-fly blur, which therefore keeps its direction.
        distillation_weight: With the option `teacher`, the weight of the divergence from the teacher in the loss.
        distillation_temperature: With the option `teacher`, the divisor of both networks' logits in that term.
        large_image_scale: A segmenter's default `scale` for images with a side above 768 pixels.
    """

    lr: float = 1e-3
    batch: int = 4
    crop: int = 64
    betas: tuple[float, float] = (0.9, 0.999)
    weight_decay: float = 0.0
    decoupled_decay: bool = True
    momentum: float | None = None
    clip: float | None = None
    schedule: Schedule = cosine(warmup=0.1)  # noqa: RUF009 (a function is immutable)
    loss: Callable[[Any, Tensor], Tensor] | None = None
    initialise: Callable[[Any], None] | None = None
    augment: bool = True
    mosaic: float = 0.0
    patience: int | None = None
    resize: int | None = None
    steps: int | None = None
    epochs: int | None = None
    scale: float | None = None
    warp: float | None = None
    distillation_weight: float = 1.0
    distillation_temperature: float = 1.0
    large_image_scale: float = 0.5
