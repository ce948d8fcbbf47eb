"""Training of one network within a budget."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
import torch
from torch import Tensor, nn

from weedbench.backends.torch.optimization import optimize_for_training
from weedbench.data.sample import Pixels
from weedbench.errors import WeedbenchError
from weedbench.hardware import Hardware
from weedbench.models.checkpoint import CheckpointMetadata, read_metadata, save_weights
from weedbench.models.factory import build_network, load_initial_weights, round_up_input_size
from weedbench.models.input_geometry import InputGeometry
from weedbench.models.pretrained import collect_pretrained_checksums
from weedbench.models.state_dict import StateDict
from weedbench.models.tensors import quantize_batch
from weedbench.plugins.config import ComponentConfig
from weedbench.profiling.operations import count_operations
from weedbench.results.schema import CurvePoint, HardwareSpec, NetworkRecord, TrainingRecord
from weedbench.training.array_store import ArrayStore
from weedbench.training.batches import BatchLoader
from weedbench.training.budget import Budget
from weedbench.training.distillation import Distillation, Teacher
from weedbench.training.examples import TrainingExample
from weedbench.training.joint_step import JointStep
from weedbench.training.loop import TrainingHistory, TrainingLoop
from weedbench.training.objective import Objective
from weedbench.training.parameter_groups import get_parameter_group_metadata, restore_parameter_groups
from weedbench.training.patches import PatchSampler
from weedbench.training.recipe import Recipe
from weedbench.training.setup import create_training_step, resolve_input_geometry, resolve_recipe, skips_training
from weedbench.training.step import TrainingStep
from weedbench.training.tensorboard import Pipeline, TensorBoardRun
from weedbench.utils.hashing import hash_file

VALIDATION_PATCH_SIZE = 128
VALIDATION_PIXEL_RATIO = 0.2  # to the training pixels; about 7% of the work, since validation has no backward pass
MIN_VALIDATION_PATCHES = 4
MAX_VALIDATION_PATCHES = 256
SAMPLE_PATCH_COUNT = 4  # at most, in a TensorBoard image


@dataclass
class PreparedNetwork:
    """A network with its initial weights."""

    network: nn.Module
    geometry: InputGeometry
    is_pretrained: bool = False
    pretrained_checksums: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Read before training, since a training step may freeze parameters temporarily.
        self.lr_shares, self.frozen = get_parameter_group_metadata(self.network)


@dataclass(kw_only=True)
class Trainer:
    """`write_checkpoint` is the whole procedure. Joint training combines the other methods of two trainers."""

    title: str
    objective: Objective
    config: ComponentConfig
    classes: list[str]
    training_examples: Sequence[TrainingExample]
    validation_examples: Sequence[TrainingExample]
    image_size: tuple[int, int]
    preprocess: Callable[[Pixels], Pixels] | None
    budget: Budget
    seed: int
    hardware: Hardware
    provenance: CheckpointMetadata  # the budget and the training images to store with the weights
    final_steps: int | None = None  # after model selection: train on both splits, and keep the weights of this step
    teacher: Teacher | None = None
    tensorboard: TensorBoardRun | None = None

    def write_checkpoint(self, path: Path) -> NetworkRecord:
        """Train the network, unless its weights are to be used unchanged, and save it at `path`."""
        with self.fork_generators():
            prepared = self.prepare_network()
            state = prepared.network.state_dict()
            training = None
            if not skips_training(prepared.network, self.config):
                with self.hardware.disable_tf32(), ArrayStore(path.parent) as store:
                    state, training = self._train(prepared, path.parent, store)
        return self.save_network(prepared, state, training, path)

    @contextmanager
    def fork_generators(self) -> Iterator[None]:
        """Seed torch's random generators, and restore their state afterwards."""
        with torch.random.fork_rng([self.hardware.device] if self.hardware.is_cuda else []):
            torch.manual_seed(self.seed)
            yield

    def prepare_network(self) -> PreparedNetwork:
        with collect_pretrained_checksums() as checksums:
            network = build_network(self.config, len(self.classes))
            is_pretrained = load_initial_weights(network, self.config, self.budget.name == "paper")
        if (weights := self.config.settings.get("weights")) and (metadata := read_metadata(weights)):
            restore_parameter_groups(network, metadata)
        samples = [example.sample for example in self.training_examples]
        geometry = resolve_input_geometry(self.objective, network, self.config, self.budget, self.image_size, samples)
        return PreparedNetwork(network, geometry, is_pretrained, checksums)

    def resolve_recipe(self, prepared: PreparedNetwork) -> Recipe:
        return resolve_recipe(self.objective, prepared.network, self.config, self.budget)

    def choose_patch_size(self, prepared: PreparedNetwork, recipe: Recipe) -> int:
        geometry = prepared.geometry
        longest_side = max(geometry.get_size(*self.image_size))
        return round_up_input_size(prepared.network, geometry.resize or geometry.tile or min(recipe.crop, longest_side))

    def create_sampler(
        self, split: str, geometry: InputGeometry, store: ArrayStore, **sampler_options: Any
    ) -> PatchSampler:
        """Create the sampler of the split "train" or "val"."""
        if not self.training_examples or not self.validation_examples:
            raise WeedbenchError(f"{self.title}: training needs images in both the train and the val split")
        examples = self.validation_examples
        if split == "train":
            examples = [*self.training_examples, *(self.validation_examples if self.final_steps else [])]
        pixel_count = math.prod(self.image_size)
        return self.objective.patch_sampler(examples, geometry, pixel_count, self.preprocess, store, **sampler_options)

    def count_macs(self, network: nn.Module, patch_size: int) -> int:
        return count_operations(network, self._create_probe(patch_size)).macs

    def create_step(
        self, prepared: PreparedNetwork, recipe: Recipe, patch_size: int, sampler: PatchSampler
    ) -> tuple[TrainingStep, float]:
        """Initialize the network for training. Return its step, and the multiply-accumulates of one patch."""
        network = prepared.network
        hardware = self.hardware.training_hardware
        with collect_pretrained_checksums() as checksums:
            if "weights" not in self.config.settings:
                if recipe.initialise:
                    recipe.initialise(network)
                self.objective.fit_to_data(network, sampler, patch_size, recipe)
            macs: float = self.count_macs(network, patch_size)
            distillation = None
            if self.teacher:
                distillation = Distillation(self.teacher, recipe, prepared.geometry, self.image_size, hardware)
                macs += distillation.count_macs(self._create_probe(patch_size))
            optimized = optimize_for_training(network, hardware)
            step = create_training_step(self.objective, network, optimized, recipe, distillation).to(hardware.device)
        prepared.pretrained_checksums |= checksums
        return step, macs + step.extra_macs_per_pixel * patch_size**2

    def create_batch_loader(
        self,
        network: nn.Module,
        training_sampler: PatchSampler,
        validation_sampler: PatchSampler,
        recipe: Recipe,
        patch_size: int,
        step_count: int,
    ) -> BatchLoader:
        """Size the validation in proportion to the training. `network` is the one that receives the patches."""
        geometry = validation_sampler.geometry
        longest_side = max(geometry.get_size(*self.image_size))
        size = patch_size
        max_patches = MAX_VALIDATION_PATCHES
        if not (geometry.resize or geometry.tile):
            size = round_up_input_size(network, max(patch_size, min(VALIDATION_PATCH_SIZE, longest_side)))
        elif longest_side <= patch_size:  # a patch is a whole image
            max_patches = min(max_patches, len(self.validation_examples))
        validation_count = len(self.budget.list_validation_steps(step_count))
        pixel_count = VALIDATION_PIXEL_RATIO * step_count * recipe.batch * patch_size**2 / validation_count
        return BatchLoader(
            objective=self.objective,
            training_sampler=training_sampler,
            validation_sampler=validation_sampler,
            recipe=recipe,
            patch_size=patch_size,
            validation_patch_size=size,
            validation_patch_count=min(max(round(pixel_count / size**2), MIN_VALIDATION_PATCHES), max_patches),
            seed=self.seed,
            device=self.hardware.device,
        )

    def run_loop(
        self,
        step: TrainingStep | JointStep,
        batches: BatchLoader,
        step_count: int,
        directory: Path,
        *,
        predict_batch: Callable[[Tensor, Any], tuple[Any, Any]],
        get_weights: Callable[[], StateDict],
        sample_pipeline: Pipeline,
    ) -> tuple[StateDict, TrainingHistory]:
        """`predict_batch` returns the output and the targets to score, and TensorBoard shows `sample_pipeline`."""

        def validate() -> float:
            results = (predict_batch(images, targets) for images, targets in batches.load_validation_batches())
            return self.objective.compute_validation_score(results, len(self.classes))

        def draw_samples() -> Pixels:
            assert self.tensorboard is not None
            stride = math.ceil(batches.validation_patch_count / SAMPLE_PATCH_COUNT)
            sample_batches = islice(batches.load_validation_batches(), 0, None, stride)
            inputs = torch.cat([images[:, : len(self.config.bands)] for images, _ in sample_batches])
            patches = quantize_batch(inputs).contiguous().cpu().numpy()
            return self.tensorboard.draw_samples(sample_pipeline, list(patches))

        return TrainingLoop(
            title=self.title,
            step=step,
            load_batch=batches.load_training_batch,
            validate=validate,
            get_weights=get_weights,
            score_name=self.objective.validation_score_name,
            step_count=step_count,
            validation_steps={self.final_steps} if self.final_steps else self.budget.list_validation_steps(step_count),
            seed=self.seed,
            directory=directory,
            tensorboard=self.tensorboard,
            draw_samples=draw_samples,
        ).run()

    def describe_training(
        self, history: TrainingHistory, recipe: Recipe, patch_size: int, macs_per_step: float
    ) -> TrainingRecord:
        return TrainingRecord(
            steps=history.steps,
            best_step=history.best_step,
            batch=recipe.batch,
            crop=patch_size,
            lr=recipe.lr,
            macs=round(history.steps * macs_per_step),
            seconds=round(history.seconds, 1),
            hardware=msgspec.convert(self.hardware.training_hardware.fingerprint, HardwareSpec),
            score=self.objective.validation_score_name,
            curve=msgspec.convert(history.curve, list[CurvePoint]),
        )

    def save_network(
        self, prepared: PreparedNetwork, state: StateDict, training: TrainingRecord | None, path: Path
    ) -> NetworkRecord:
        metadata = msgspec.structs.replace(
            self.provenance,
            framing=prepared.geometry,
            classes=self.classes if self.objective.spec.predicts_classes else None,
            lr_shares=prepared.lr_shares,
            frozen=prepared.frozen,
            bands=self.config.bands,
        )
        save_weights(path, state, metadata)
        return NetworkRecord(
            sha256=hash_file(path),
            pretrained=prepared.is_pretrained,
            pretrained_sha256=prepared.pretrained_checksums,
            training=training,
            framing=prepared.geometry,
        )

    def _train(self, prepared: PreparedNetwork, directory: Path, store: ArrayStore) -> tuple[StateDict, TrainingRecord]:
        network, geometry = prepared.network, prepared.geometry
        sampler = self.create_sampler("train", geometry, store)
        recipe = self.resolve_recipe(prepared)
        patch_size = self.choose_patch_size(prepared, recipe)
        step, macs_per_patch = self.create_step(prepared, recipe, patch_size, sampler)
        macs_per_step = recipe.batch * macs_per_patch
        step_count = self.budget.count_steps(self.objective.spec, recipe, macs_per_step, len(self.training_examples))
        validation_sampler = self.create_sampler("val", geometry, store)
        best_state, history = self.run_loop(
            step,
            self.create_batch_loader(network, sampler, validation_sampler, recipe, patch_size, step_count),
            step_count,
            directory,
            predict_batch=lambda images, targets: (step.net(images), targets),
            get_weights=network.state_dict,
            # The patches are at the network's scale already.
            sample_pipeline=[(network, InputGeometry(1.0, geometry.resize, geometry.tile))],
        )
        return best_state, self.describe_training(history, recipe, patch_size, macs_per_step)

    def _create_probe(self, patch_size: int) -> Tensor:
        return torch.full((1, len(self.config.bands), patch_size, patch_size), 0.5)
