"""Decisions made before training: the recipe, the training step and the input geometry."""

from collections.abc import Sequence
from dataclasses import replace

from torch import nn

from weedbench.data.sample import Sample
from weedbench.errors import WeedbenchError
from weedbench.models.checkpoint import read_metadata
from weedbench.models.input_geometry import InputGeometry
from weedbench.plugins.config import ComponentConfig
from weedbench.plugins.options import RECIPE_OPTION_NAMES
from weedbench.training.budget import Budget
from weedbench.training.distillation import Distillation
from weedbench.training.objective import Loss, Objective
from weedbench.training.recipe import Recipe
from weedbench.training.step import TrainingStep


def resolve_recipe(objective: Objective, network: nn.Module, config: ComponentConfig, budget: Budget) -> Recipe:
    """Return the network's recipe for `budget`, with the user's options applied."""
    if budget.name != "paper":
        recipe = getattr(network, "recipe", objective.default_recipe)
    elif (paper_recipe := getattr(network, "paper_recipe", None)) is not None:
        recipe = paper_recipe
    else:
        raise WeedbenchError(f"{config} declares no paper_recipe; choose the quick, standard or long budget")
    overrides = {name: config.settings[name] for name in RECIPE_OPTION_NAMES if name in config.settings}
    return replace(recipe, **objective.adapt_recipe(recipe, overrides))


def create_loss(objective: Objective, network: nn.Module, recipe: Recipe) -> Loss:
    return objective.create_loss(recipe.loss or getattr(network, "loss", None))


def create_training_step(
    objective: Objective,
    network: nn.Module,
    runnable: nn.Module,
    recipe: Recipe,
    distillation: Distillation | None = None,
) -> TrainingStep:
    """Create the step that `network` declares, or the task's. It calls `runnable`: `network` or its optimized form."""
    loss = create_loss(objective, network, recipe)
    step_class = getattr(network, "training_step", objective.training_step)
    if distillation is None:
        return step_class(runnable, recipe, loss)
    step = step_class(runnable, recipe, distillation.extend_loss(loss))
    distillation.register_hooks(step, runnable)
    return step


def skips_training(network: nn.Module, config: ComponentConfig) -> bool:
    return config.uses_supplied_weights or not any(parameter.requires_grad for parameter in network.parameters())


def resolve_input_geometry(
    objective: Objective,
    network: nn.Module,
    config: ComponentConfig,
    budget: Budget,
    image_size: tuple[int, int],
    training_samples: Sequence[Sample] = (),
) -> InputGeometry:
    """Return the user's `scale`, else the geometry that the weights were or will be trained with."""
    is_trained_here = not skips_training(network, config)
    if not is_trained_here:
        budget = Budget("paper" if hasattr(network, "paper_recipe") else "quick")
    if "weights" in config.settings and (metadata := read_metadata(config.settings["weights"])):
        geometry = metadata.framing
    else:
        recipe = resolve_recipe(objective, network, config, budget)
        may_downscale = is_trained_here and budget.name != "paper"
        geometry = objective.choose_input_geometry(recipe, image_size, training_samples, may_downscale)
    return replace(geometry, scale=config.settings["scale"], resize=None) if "scale" in config.settings else geometry
