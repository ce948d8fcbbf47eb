"""What training needs to know about a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar

import numpy as np
from torch import Tensor, nn

from weedbench.data.sample import Sample
from weedbench.models.input_geometry import InputGeometry
from weedbench.task_specs import TaskSpec
from weedbench.training.patches import PatchSampler
from weedbench.training.recipe import Recipe
from weedbench.training.step import TrainingStep
from weedbench.training.transfer import upload_arrays

Loss = Callable[[Any, Any], Tensor]
ValidationResults = Iterable[tuple[Any, Any]]  # outputs and targets, in batches of one


class Objective(ABC):
    """The training half of a task."""

    validation_score_name: ClassVar[str]
    default_recipe: ClassVar[Recipe]
    patch_sampler: ClassVar[type[PatchSampler]]
    training_step: ClassVar[type[TrainingStep]] = TrainingStep
    default_loss: ClassVar[Any] = None

    def __init__(self, spec: TaskSpec) -> None:
        self.spec = spec

    def collate_targets(self, targets: list[Any], device: str) -> Any:
        """Convert the targets of a batch of patches to what the loss takes."""
        return upload_arrays([np.asarray(target) for target in targets], device).long()

    def scale_targets(self, targets: Any, factor: float) -> Any:
        """Adapt collated targets to patches that were resized by `factor`."""
        return targets

    def create_loss(self, declared_loss: Loss | None) -> Loss:
        """Return the loss to train with, given the one that the recipe or the network declares."""
        return declared_loss or self.default_loss

    def adapt_recipe(self, recipe: Recipe, overrides: dict[str, Any]) -> dict[str, Any]:
        """Return the fields to replace in `recipe`, given the user's `overrides`."""
        return overrides

    def choose_input_geometry(
        self, recipe: Recipe, image_size: tuple[int, int], samples: Sequence[Sample], may_downscale: bool
    ) -> InputGeometry:
        """Choose the size at which the network sees images.

        `image_size` and `samples` describe the training set. `may_downscale` is false where the network must see
        images as its authors' did: with user-supplied weights, and at the paper budget.
        """
        return InputGeometry(recipe.scale or 1.0, recipe.resize)

    def fit_to_data(self, network: nn.Module, sampler: PatchSampler, patch_size: int, recipe: Recipe) -> None:  # noqa: B027
        """Adapt a newly initialized network to the training patches."""

    @abstractmethod
    def compute_validation_score(self, results: ValidationResults, class_count: int) -> float:
        """Return the score that selects the checkpoint. Higher is better."""
