"""Training of a deblurrer together with the model behind it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from weedbench.backends.torch.optimization import optimize_for_training
from weedbench.errors import WeedbenchError
from weedbench.models.factory import round_up_input_size
from weedbench.models.input_geometry import InputGeometry
from weedbench.models.state_dict import StateDict
from weedbench.models.tensors import resize_maps
from weedbench.results.schema import NetworkRecord
from weedbench.training.array_store import ArrayStore
from weedbench.training.joint_step import JointStep
from weedbench.training.loop import TrainingHistory
from weedbench.training.recipe import Recipe
from weedbench.training.setup import create_loss
from weedbench.training.step import TrainingStep
from weedbench.training.trainer import PreparedNetwork, Trainer

FROZEN_MACS_FRACTION = 2 / 3  # a frozen model computes the gradient of its input, but not those of its weights
MAX_BATCH_PIXELS = 2**22


@dataclass(frozen=True)
class JointNetwork:
    """One of the two networks, ready to train."""

    trainer: Trainer
    prepared: PreparedNetwork
    step: TrainingStep
    patch_size: int
    macs_per_patch: float


@dataclass
class JointTrainer:
    """Both trainers have the same examples, each with a blurred input, a sharp image and labels.

    The model's trainer cuts the patches and runs the loop. Patches keep the original scale, at which a deblurrer runs.
    """

    deblurrer_trainer: Trainer
    model_trainer: Trainer
    frozen_model: PreparedNetwork | None = None

    def write_checkpoints(self, deblurrer_path: Path, model_path: Path) -> list[NetworkRecord]:
        """Train, then save and describe the deblurrer and, unless it is frozen, the model."""
        trainer = self.model_trainer
        directory = deblurrer_path.parent
        with trainer.fork_generators(), trainer.hardware.disable_tf32(), ArrayStore(directory) as store:
            deblurrer, model, recipe = self._prepare_networks(store)
            trained = [deblurrer, model]
            if self.frozen_model:
                trained = [replace(deblurrer, macs_per_patch=deblurrer.macs_per_patch + model.macs_per_patch)]
            best_state, history = self._train(deblurrer, model, trained, recipe, directory, store)
        records = []
        for index, (network, path) in enumerate(zip(trained, (deblurrer_path, model_path), strict=False)):
            own_recipe = replace(network.step.recipe, batch=recipe.batch)
            macs_per_step = recipe.batch * network.macs_per_patch
            training = trainer.describe_training(history, own_recipe, network.patch_size, macs_per_step)
            state = _extract_state(best_state, f"{index}.")
            records.append(network.trainer.save_network(network.prepared, state, training, path))
        return records

    def _prepare_networks(self, store: ArrayStore) -> tuple[JointNetwork, JointNetwork, Recipe]:
        """Return the deblurrer, the model and the recipe of the batches."""
        deblurrer = self.deblurrer_trainer.prepare_network()
        model = self.frozen_model or self.model_trainer.prepare_network()
        recipe, patch_size = self._plan_batches(deblurrer, model)
        joint_deblurrer = _prepare_trained_network(self.deblurrer_trainer, deblurrer, patch_size, store)
        model_size = _get_model_size(model, patch_size)
        if self.frozen_model:
            return joint_deblurrer, _prepare_frozen_network(self.model_trainer, model, model_size), recipe
        return joint_deblurrer, _prepare_trained_network(self.model_trainer, model, model_size, store), recipe

    def _plan_batches(self, deblurrer: PreparedNetwork, model: PreparedNetwork) -> tuple[Recipe, int]:
        """Return the model's recipe and its patch size at the original scale. The deblurrer's options override them."""
        config = self.deblurrer_trainer.config
        recipe = self.model_trainer.resolve_recipe(model)
        augment = recipe.augment and self.deblurrer_trainer.resolve_recipe(deblurrer).augment
        recipe = replace(recipe, batch=config.settings.get("batch", recipe.batch), augment=augment)
        if model.geometry.resize:
            original_size = max(self.model_trainer.image_size)
        else:
            original_size = round(self.model_trainer.choose_patch_size(model, recipe) / model.geometry.scale)
        patch_size = round_up_input_size(deblurrer.network, config.settings.get("crop", original_size))
        if recipe.batch * patch_size**2 > MAX_BATCH_PIXELS:
            raise WeedbenchError(
                f"--joint: a batch of {recipe.batch} patches of {patch_size}x{patch_size} exceeds the limit of "
                f"{MAX_BATCH_PIXELS:,} pixels; give {config} a lower batch= or crop="
            )
        return recipe, patch_size

    def _train(
        self,
        deblurrer: JointNetwork,
        model: JointNetwork,
        trained: Sequence[JointNetwork],
        recipe: Recipe,
        directory: Path,
        store: ArrayStore,
    ) -> tuple[StateDict, TrainingHistory]:
        trainer = self.model_trainer
        step = self._create_step(deblurrer, model)
        macs_per_step = recipe.batch * sum(network.macs_per_patch for network in trained)
        step_count = trainer.budget.divide_macs([network.trainer.objective.spec for network in trained], macs_per_step)
        size = deblurrer.patch_size
        model_geometry = model.prepared.geometry
        geometry = InputGeometry(1.0, size if model_geometry.resize else None, size if model_geometry.tile else None)
        sampler = trainer.create_sampler("train", geometry, store, appends_sharp=True)
        validation_sampler = trainer.create_sampler("val", geometry, store, appends_sharp=True)

        def predict_batch(images: Tensor, targets: Any) -> tuple[Any, Any]:
            blurred, _ = images.chunk(2, 1)
            model_input, targets = step.adapt_input(deblurrer.step.net(blurred), targets)
            return model.step.net(model_input), targets

        return trainer.run_loop(
            step,
            trainer.create_batch_loader(
                deblurrer.prepared.network, sampler, validation_sampler, recipe, size, step_count
            ),
            step_count,
            directory,
            predict_batch=predict_batch,
            get_weights=nn.ModuleList(network.prepared.network for network in trained).state_dict,
            sample_pipeline=[(network.prepared.network, network.prepared.geometry) for network in (deblurrer, model)],
        )

    def _create_step(self, deblurrer: JointNetwork, model: JointNetwork) -> JointStep:
        def adapt_input(restored: Tensor, targets: Any) -> tuple[Tensor, Any]:
            size = _get_model_size(model.prepared, restored.shape[2])
            images = resize_maps(restored.clamp(0, 1), (size, size))
            return images, model.trainer.objective.scale_targets(targets, size / restored.shape[2])

        settings = deblurrer.trainer.config.settings
        return JointStep(
            deblurrer.step,
            model.step,
            adapt_input,
            restoration_weight=settings.get("restoration_weight", 1.0),
            task_weight=settings.get("task_weight", 1.0),
            is_model_frozen=self.frozen_model is not None,
        )


def _get_model_size(model: PreparedNetwork, patch_size: int) -> int:
    """Return the size that the model accepts and that is closest to a restored patch at the model's scale."""
    if model.geometry.resize:
        return round_up_input_size(model.network, model.geometry.resize)
    tolerance = (getattr(model.network, "size_multiple", 1) - 1) // 2
    return round_up_input_size(model.network, round(patch_size * model.geometry.scale) - tolerance)


def _prepare_trained_network(
    trainer: Trainer, prepared: PreparedNetwork, patch_size: int, store: ArrayStore
) -> JointNetwork:
    sampler = trainer.create_sampler("train", prepared.geometry, store)  # only for `fit_to_data`
    step, macs = trainer.create_step(prepared, trainer.resolve_recipe(prepared), patch_size, sampler)
    return JointNetwork(trainer, prepared, step, patch_size, macs)


def _prepare_frozen_network(trainer: Trainer, prepared: PreparedNetwork, patch_size: int) -> JointNetwork:
    """Use the task's plain step, so that the model sees restored patches without its own augmentation."""
    network = prepared.network.requires_grad_(False)
    recipe = trainer.resolve_recipe(prepared)
    macs = FROZEN_MACS_FRACTION * trainer.count_macs(network, patch_size)
    optimized = optimize_for_training(network, trainer.hardware.training_hardware)
    step = trainer.objective.training_step(optimized, recipe, create_loss(trainer.objective, network, recipe))
    return JointNetwork(trainer, prepared, step, patch_size, macs)


def _extract_state(state: StateDict, prefix: str) -> StateDict:
    return {key.removeprefix(prefix): value for key, value in state.items() if key.startswith(prefix)}
