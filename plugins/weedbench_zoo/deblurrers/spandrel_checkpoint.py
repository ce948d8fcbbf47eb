"""Any restoration network that spandrel recognizes from the keys and shapes of a checkpoint."""

from pathlib import Path
from typing import Any

import torch
from spandrel import MAIN_REGISTRY, UnsupportedModelError
from torch import Tensor

from weedbench import InvalidFileError, Recipe, read_state_dict
from weedbench_zoo.deblurrers.spandrel_extras import EXTRA_REGISTRY
from weedbench_zoo.deblurrers.spandrel_network import KEY_PREFIX, SpandrelNetwork


def _load_descriptor(state: dict[str, Tensor], path: Path) -> Any:
    """Return spandrel's description of the network in `state`, which was read from `path`."""
    registry = MAIN_REGISTRY.copy()  # spandrel_extra_arches.install() would change the caller's registry
    registry.add(*EXTRA_REGISTRY, ignore_duplicates=True)
    try:
        with torch.random.fork_rng([]):
            return registry.load({key.removeprefix(KEY_PREFIX): value for key, value in state.items()})
    except UnsupportedModelError:
        cause = "spandrel recognizes no architecture in this checkpoint; pass it to the deblurrer that it belongs to"
        raise InvalidFileError(path, cause) from None
    except Exception as error:  # each architecture raises its own types for missing keys and wrong shapes
        summary = " ".join(str(error).split())[:200]
        raise InvalidFileError(path, f"spandrel cannot load it ({type(error).__name__}: {summary})") from error


def _find_problem(descriptor: Any, band_count: int) -> str | None:
    """Return why the network cannot serve as a deblurrer for images of `band_count` bands."""
    if descriptor.scale != 1:
        return f"upscales by {descriptor.scale}, but a deblurrer must keep the image size"
    if descriptor.purpose != "Restoration":
        return f"has the purpose {descriptor.purpose}, expected Restoration"
    if not descriptor.input_channels == descriptor.output_channels == band_count:
        channels = f"{descriptor.input_channels} channels to {descriptor.output_channels}"
        return f"maps {channels}, but the images have {band_count}"
    return None


class SpandrelCheckpoint(SpandrelNetwork):
    recipe = Recipe(lr=1e-4, batch=2, crop=64, clip=1.0)  # for fine-tuning

    def __init__(self, architecture_from: Path, in_channels: int = 3) -> None:
        descriptor = _load_descriptor(read_state_dict(architecture_from), architecture_from)
        if problem := _find_problem(descriptor, in_channels):
            raise InvalidFileError(architecture_from, f"this {descriptor.architecture.name} network {problem}")
        # A builder returns random weights, so that only the option `weights` decides what training starts from.
        model = type(descriptor.model)(**descriptor.model.hyperparameters)
        super().__init__(model, descriptor.size_requirements, descriptor._call_fn)

    def read_checkpoint(self, path: Path) -> dict[str, Tensor]:
        """Read a checkpoint through spandrel, which converts the keys of an architecture's other implementations."""
        return _load_descriptor(read_state_dict(path), path).model.state_dict(prefix=KEY_PREFIX)
