"""One optimization step."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from weedbench.errors import WeedbenchError
from weedbench.training.parameter_groups import create_parameter_groups
from weedbench.training.recipe import Recipe


class TrainingStep(nn.Module):
    """Computes the loss of one batch and updates the weights.

    A network that needs another update rule, such as a GAN, returns a subclass from its `training_step` method.
    The submodules, buffers and `optimizers` of a step are saved and restored when training resumes.

    Args:
        net: The network to train.
        recipe: The hyperparameters.
        loss: A function of the network's output and the target that returns a scalar.

    Attributes:
        net: The network to train.
        recipe: The hyperparameters.
        loss: The loss function.
        optimizer: The optimizer of `net`.
        optimizers: Every optimizer that `add_optimizer` created, starting with `optimizer`.
        extra_macs_per_pixel: The forward multiply-accumulates per input pixel of any auxiliary networks, such as a
            discriminator. They count against the budget.
    """

    extra_macs_per_pixel = 0.0
    _deferred_losses: list[Tensor] | None = None  # set by `compute_deferred_loss`

    def __init__(self, net: nn.Module, recipe: Recipe, loss: Callable[[Any, Tensor], Tensor]) -> None:
        super().__init__()
        self.net = net
        self.recipe = recipe
        self.loss = loss
        self.optimizers: list[torch.optim.Optimizer] = []
        self.optimizer = self.add_optimizer(create_parameter_groups(net))

    def add_optimizer(self, parameters: Iterable[nn.Parameter] | Iterable[dict[str, Any]]) -> torch.optim.Optimizer:
        """Create an optimizer with the recipe's settings. The training loop schedules its learning rate.

        Args:
            parameters: Parameters or parameter groups. A group's `lr_share` multiplies its learning rate.

        Returns:
            The optimizer, which is also appended to `optimizers`.
        """
        recipe = self.recipe
        optimizer: torch.optim.Optimizer
        if recipe.momentum is not None:
            optimizer = torch.optim.SGD(parameters, recipe.lr, recipe.momentum, weight_decay=recipe.weight_decay)
        else:
            adam_class = torch.optim.AdamW if recipe.decoupled_decay else torch.optim.Adam
            optimizer = adam_class(parameters, recipe.lr, recipe.betas, weight_decay=recipe.weight_decay, fused=True)
        self.optimizers.append(optimizer)
        return optimizer

    def update_weights(self, loss: Tensor, optimizer: torch.optim.Optimizer) -> None:
        """Backpropagate a loss, clip the gradients to `recipe.clip`, and step an optimizer.

        In joint training, the update of `self.optimizer` is deferred until the losses of both networks are known.

        Args:
            loss: The scalar to minimize.
            optimizer: The optimizer to step. Only its parameters receive gradients.
        """
        if self._deferred_losses is not None and optimizer is self.optimizer:
            self._deferred_losses.append(loss)
        else:
            minimize_loss(loss, {optimizer: self.recipe.clip})

    def forward(self, images: Tensor, targets: Any, step: int) -> Tensor:
        """Train on one batch.

        Args:
            images: A B x C x H x W batch in [0, 1].
            targets: The batch's ground truth, in the form that the task's loss takes.
            step: The 0-based step index.

        Returns:
            The scalar loss before the update.
        """
        loss = self.loss(self.net(images), targets)
        self.update_weights(loss, self.optimizer)
        return loss


def minimize_loss(loss: Tensor, max_norms: Mapping[torch.optim.Optimizer, float | None]) -> None:
    """Step each optimizer in `max_norms` on the gradient of `loss`, clipped to its maximum norm if it has one."""
    parameters = {
        optimizer: [parameter for group in optimizer.param_groups for parameter in group["params"]]
        for optimizer in max_norms
    }
    for optimizer in max_norms:
        optimizer.zero_grad()
    loss.backward(inputs=[parameter for group in parameters.values() for parameter in group if parameter.requires_grad])
    for optimizer, max_norm in max_norms.items():
        if max_norm:
            nn.utils.clip_grad_norm_(parameters[optimizer], max_norm)
        optimizer.step()


def compute_deferred_loss(step: TrainingStep, images: Tensor, targets: Any, index: int) -> Tensor:
    """Run `step` without updating its network, and return the loss of that update. Its other optimizers do step."""
    losses: list[Tensor] = []
    step._deferred_losses = losses
    try:
        step(images, targets, index)
    finally:
        step._deferred_losses = None
    if len(losses) != 1:
        raise WeedbenchError(
            f"--joint needs {type(step).__name__} to call update_weights(loss, self.optimizer) once, "
            f"not {len(losses)} times"
        )
    return losses[0]
