"""The training and validation batches of one training, as tensors on its device."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from weedbench.models.tensors import to_tensor
from weedbench.training.objective import Objective
from weedbench.training.patches import PatchSampler
from weedbench.training.recipe import Recipe
from weedbench.training.transfer import dequantize_batch
from weedbench.utils.hashing import create_rng


@dataclass(kw_only=True)
class BatchLoader:
    objective: Objective
    training_sampler: PatchSampler
    validation_sampler: PatchSampler
    recipe: Recipe
    patch_size: int
    validation_patch_size: int
    validation_patch_count: int
    seed: int
    device: str

    def load_training_batch(self, index: int) -> tuple[Tensor, Any]:
        """Return the images and the targets of the step with this index."""
        rng = create_rng("batch", self.seed, index)
        images, targets = self.training_sampler.sample_batch(rng, self.patch_size, self.recipe, self.device)
        return dequantize_batch(images), self.objective.collate_targets(targets, self.device)

    def load_validation_batches(self) -> Iterator[tuple[Tensor, Any]]:
        """Yield batches of one patch: the same ones at every call, for every seed."""
        sampler = self.validation_sampler
        for index in range(self.validation_patch_count):
            example_index = index * len(sampler.examples) // self.validation_patch_count
            rng = create_rng("validation", index)
            image, target = sampler.sample_patch(rng, example_index, self.validation_patch_size, None)
            yield to_tensor(image, self.device), self.objective.collate_targets([target], self.device)
