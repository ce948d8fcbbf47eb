"""One optimization step of a deblurrer and the model behind it."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _NormBase

from weedbench.errors import WeedbenchError
from weedbench.training.step import TrainingStep, compute_deferred_loss, minimize_loss

InputAdapter = Callable[[Tensor, Any], tuple[Tensor, Any]]  # from restored patches and their targets to the model's


class JointStep(nn.Module):
    """Runs each network's own step up to its weight update, and then minimizes the weighted sum of both losses."""

    def __init__(
        self,
        deblurrer_step: TrainingStep,
        model_step: TrainingStep,
        adapt_input: InputAdapter,
        *,
        restoration_weight: float,
        task_weight: float,
        is_model_frozen: bool,
    ) -> None:
        super().__init__()
        self.deblurrer_step = deblurrer_step
        self.model_step = model_step
        self.adapt_input = adapt_input
        self.restoration_weight = restoration_weight
        self.task_weight = task_weight
        self.net = nn.ModuleList([deblurrer_step.net, model_step.net])
        self.trained_steps = [deblurrer_step] if is_model_frozen else [deblurrer_step, model_step]
        self.recipe = self.trained_steps[-1].recipe  # for early stopping
        self.optimizers = [optimizer for step in self.trained_steps for optimizer in step.optimizers]
        self.frozen_layers = _list_mode_dependent_layers(model_step.net) if is_model_frozen else []
        self.loss_terms: dict[str, Tensor] = {}  # of the latest step, without their weights

    def forward(self, images: Tensor, targets: Any, step: int) -> Tensor:
        """Train on `images`, whose channels are the blurred bands followed by the sharp ones."""
        for layer in self.frozen_layers:
            layer.training = False
        blurred, sharp = (half.contiguous(memory_format=torch.channels_last) for half in images.chunk(2, 1))
        restored, restoration_loss = self._restore_patches(blurred, sharp, step)
        task_loss = compute_deferred_loss(self.model_step, *self.adapt_input(restored, targets), step)
        if step == 0 and not _depends_on(task_loss, restored):
            raise WeedbenchError("--joint: the model's loss has no gradient with respect to its input images")
        self.loss_terms = {"restoration": restoration_loss.detach(), "task": task_loss.detach()}
        loss = self.restoration_weight * restoration_loss + self.task_weight * task_loss
        minimize_loss(loss, {trained.optimizer: trained.recipe.clip for trained in self.trained_steps})
        return loss

    def _restore_patches(self, blurred: Tensor, sharp: Tensor, step: int) -> tuple[Tensor, Tensor]:
        """Return the deblurrer's final output and its loss."""
        outputs = []

        def capture_output(network: nn.Module, inputs: tuple[Tensor, ...], output: Any) -> None:
            if inputs[0] is blurred:  # any other input may no longer be aligned with the labels
                outputs.append(output if isinstance(output, Tensor) else output[-1])

        with self.deblurrer_step.net.register_forward_hook(capture_output):
            loss = compute_deferred_loss(self.deblurrer_step, blurred, sharp, step)
        if not outputs:
            name = type(self.deblurrer_step).__name__
            raise WeedbenchError(f"--joint needs {name} to pass its batch to the deblurrer without augmentation")
        if outputs[-1].shape != sharp.shape:
            raise WeedbenchError("--joint needs the last of the deblurrer's training outputs to be the restored image")
        return outputs[-1], loss


def _depends_on(loss: Tensor, tensor: Tensor) -> bool:
    if not (loss.requires_grad and tensor.requires_grad):
        return False
    return torch.autograd.grad(loss, tensor, retain_graph=True, allow_unused=True)[0] is not None


def _list_mode_dependent_layers(network: nn.Module) -> list[nn.Module]:
    """List the normalization and leaf layers. The others need training mode to return what a loss takes."""
    return [layer for layer in network.modules() if isinstance(layer, _NormBase) or not list(layer.children())]
