"""Distillation: a loss term that moves a segmenter's class probabilities towards those of a frozen teacher."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from weedbench.backends.torch.optimization import optimize_for_inference
from weedbench.errors import WeedbenchError
from weedbench.hardware import Hardware
from weedbench.models.factory import PaddedNetwork, pad_input
from weedbench.models.input_geometry import InputGeometry
from weedbench.models.tensors import resize_maps
from weedbench.profiling.operations import count_operations
from weedbench.training.objective import Loss
from weedbench.training.recipe import Recipe
from weedbench.training.step import TrainingStep

TEACHER_MACS_FRACTION = 1 / 3  # budgets count forward passes that are followed by a backward pass of twice their cost


@dataclass(frozen=True)
class Teacher:
    network: nn.Module  # with its trained weights
    geometry: InputGeometry
    class_indices: list[int]  # the student's index of each of the teacher's classes


class Distillation:
    """Runs the teacher on every batch that the student trains on, through hooks, so that any training step works."""

    def __init__(
        self,
        teacher: Teacher,
        recipe: Recipe,
        geometry: InputGeometry,
        image_size: tuple[int, int],
        hardware: Hardware,
    ) -> None:
        """`recipe` and `geometry` are the student's, and `image_size` is that of a training image."""
        if recipe.distillation_weight < 0 or recipe.distillation_temperature <= 0:
            raise WeedbenchError("distillation_weight must be at least 0, and distillation_temperature above 0")
        self.teacher = teacher
        self.recipe = recipe
        self.optimized = optimize_for_inference(teacher.network, hardware)
        self.class_indices = torch.tensor(teacher.class_indices, device=hardware.device)
        sizes = zip(teacher.geometry.get_size(*image_size), geometry.get_size(*image_size), strict=True)
        self.scale_ratios = [teacher_size / student_size for teacher_size, student_size in sizes]
        self._pending_terms: list[Tensor] = []
        self._is_applied = False  # in the current step

    def extend_loss(self, task_loss: Loss) -> Loss:
        """Return a loss that adds the terms of the student's forward passes since its previous call."""

        def compute_loss(output: Any, targets: Any) -> Tensor:
            terms, self._pending_terms = self._pending_terms, []
            self._is_applied |= bool(terms)
            return task_loss(output, targets) + self.recipe.distillation_weight * sum(terms)

        return compute_loss

    def register_hooks(self, step: TrainingStep, student: nn.Module) -> None:
        """Observe `student`, the module that `step` calls."""
        student.register_forward_hook(self._compare_with_teacher)
        step.register_forward_hook(self._check_applied)

    def count_macs(self, patch: Tensor) -> float:
        """Return what the teacher's pass over one of the student's patches takes from the budget."""
        teacher_patch = self._resize_input(patch)
        return TEACHER_MACS_FRACTION * count_operations(PaddedNetwork(self.teacher.network), teacher_patch).macs

    @torch.no_grad()
    def predict_probabilities(self, images: Tensor, class_count: int) -> Tensor:
        """Return the teacher's probability of each of the student's classes at every pixel of `images`."""
        resized = self._resize_input(images)
        height, width = resized.shape[2:]
        logits = self.optimized(pad_input(self.teacher.network, resized))[..., :height, :width]
        probabilities = (resize_maps(logits, images.shape[2:]) / self.recipe.distillation_temperature).softmax(1)
        if self.teacher.class_indices == list(range(class_count)):
            return probabilities
        mapped = probabilities.new_zeros(len(images), class_count, *images.shape[2:])
        return mapped.index_add_(1, self.class_indices, probabilities)

    def _resize_input(self, images: Tensor) -> Tensor:
        lengths = zip(images.shape[2:], self.scale_ratios, strict=True)
        return resize_maps(images, tuple(max(1, round(length * ratio)) for length, ratio in lengths))

    def _compare_with_teacher(self, student: nn.Module, inputs: tuple[Tensor, ...], output: Any) -> None:
        if not (student.training and torch.is_grad_enabled()):
            return
        images = inputs[0]
        outputs = [output] if isinstance(output, Tensor) else output
        probabilities = self.predict_probabilities(images, outputs[0].shape[1])
        temperature = self.recipe.distillation_temperature
        terms = [
            compute_distillation_loss(resize_maps(logits, images.shape[2:]), probabilities, temperature)
            for logits in outputs
        ]
        self._pending_terms.append(torch.stack(terms).mean())

    def _check_applied(self, step: nn.Module, inputs: Any, output: Any) -> None:
        if self._pending_terms or not self._is_applied:
            raise WeedbenchError(f"teacher= needs {type(step).__name__} to call self.net and then self.loss")
        self._is_applied = False


def compute_distillation_loss(logits: Tensor, teacher_probabilities: Tensor, temperature: float) -> Tensor:
    """Return the pixel mean of KL(teacher || student). The factor `temperature`^2 keeps the gradient's scale."""
    divergences = F.kl_div((logits / temperature).log_softmax(1), teacher_probabilities, reduction="none")
    return temperature**2 * logits.shape[1] * divergences.mean()
