"""Contract checks of networks. They run on the CPU, with random weights."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from weedbench.backends.torch.optimization import optimize_for_inference, optimize_for_training
from weedbench.checks.attributes import create_attribute_check, find_network_misspellings
from weedbench.checks.data_contracts import BUILD_HINT, Check
from weedbench.errors import WeedbenchError
from weedbench.hardware import resolve_hardware
from weedbench.models.checkpoint import CheckpointMetadata, load_weights, save_weights
from weedbench.models.factory import PaddedNetwork, build_network, round_up_input_size
from weedbench.models.input_geometry import InputGeometry
from weedbench.plugins.config import ComponentConfig
from weedbench.plugins.options import BAND_PARAMETERS, get_builder_signature
from weedbench.profiling.operations import count_operations
from weedbench.tasks import load_task
from weedbench.training.budget import Budget
from weedbench.training.setup import create_training_step, resolve_recipe
from weedbench.utils.band_names import RGB_BANDS

CLASS_COUNT = 4  # 3 would hide a network that ignores `classes`
TOLERANCE = 1e-3
OTHER_BANDS = (("nir",), (*RGB_BANDS, "red_edge", "nir"))


def list_network_checks(config: ComponentConfig) -> Iterator[Check]:
    checker = _NetworkChecker(config)
    yield "builds", f"return a torch.nn.Module; {BUILD_HINT}", checker.check_build
    yield (
        "odd and tiny sizes",
        f"in evaluation mode return {checker.task.output_description}; if the input size is constrained, set "
        "`size_multiple` or `min_size` on the module",
        checker.check_sizes,
    )
    yield "range", "take images in [0, 1], and normalize and denormalize inside `forward`", checker.check_range
    yield (
        "batch independence",
        "in evaluation mode use no dropout, stored state or batch statistics",
        checker.check_batch_independence,
    )
    yield (
        "a training step",
        "keep `forward` and the loss differentiable: no detach(), no_grad() or NumPy",
        checker.check_training_step,
    )
    yield "save and load", "store every tensor as a parameter or a registered buffer", checker.check_serialization
    yield (
        "countable cost",
        "compute with torch operators, in a `forward` that torch.jit.trace can follow",
        checker.check_operation_count,
    )
    yield (
        "fast path",
        "keep the module copyable with copy.deepcopy, and use reshape instead of view",
        checker.check_fast_path,
    )
    if checker.takes_bands:
        yield "other bands", "size the first layer, and a deblurrer's last, by `in_channels`", checker.check_other_bands
    yield create_attribute_check(lambda: find_network_misspellings(checker.network))


def _create_images(count: int, height: int, width: int, band_count: int = len(RGB_BANDS)) -> Tensor:
    return torch.rand(count, band_count, height, width, generator=torch.Generator().manual_seed(0))


class _NetworkChecker:
    """Each check returns a description of the problem, or None."""

    def __init__(self, config: ComponentConfig) -> None:
        self.config = config
        self.task = load_task(config.component.kind)

    @cached_property
    def network(self) -> nn.Module:
        return self._build_network(seed=0)

    @cached_property
    def other_network(self) -> nn.Module:
        """A network with other weights, which the checks may change. Building is the main cost for a large one."""
        return self._build_network(seed=1)

    @property
    def takes_bands(self) -> bool:
        parameters = get_builder_signature(self.config.component, self.config.source).parameters
        return any(name in parameters and name not in self.config.component.fixed for name in BAND_PARAMETERS)

    @cached_property
    def probe(self) -> Tensor:
        size = round_up_input_size(self.network, 32)
        return _create_images(2, size, size)

    def check_build(self) -> None:
        self.network.eval()

    def check_sizes(self) -> str | None:
        for height, width in ((37, 53), (1, 1), (5, 70)):
            output = self._predict(self.network, _create_images(1, height, width))
            actual, expected = self.task.get_output_shapes(output, (height, width), CLASS_COUNT)
            if actual != expected:
                return f"for a {width}x{height} image it returned {actual}, expected {expected}"
        return None

    def check_range(self) -> str | None:
        network = self.other_network
        recipe = resolve_recipe(self.task, network, self.config, Budget())
        if recipe.initialise:
            recipe.initialise(network)
        for level in (0.0, 0.95):
            output = self._predict(network, level + 0.05 * self.probe[:1])
            if problem := self.task.find_range_problem(output, level, CLASS_COUNT):
                return problem
        return None

    def check_batch_independence(self) -> str | None:
        image = self.probe[:1]
        expected = self._predict(self.network, image)
        batched = self._predict(self.network, torch.cat([image, 0.2 * self.probe[1:]]))
        repeated = self._predict(self.network, image)
        return self._compare_outputs(batched, expected) or self._compare_outputs(repeated, expected)

    def check_training_step(self) -> str | None:
        network = self.other_network
        if not any(parameter.requires_grad for parameter in network.parameters()):
            return "it has no parameters to train" if self.task.spec.predicts_classes else None
        initial_parameters = [parameter.detach().clone() for parameter in network.parameters()]
        recipe = replace(resolve_recipe(self.task, network, self.config, Budget()), weight_decay=0.0)
        optimized = optimize_for_training(network, resolve_hardware("cpu", "float32"))
        step = create_training_step(self.task, network, optimized, recipe)
        target = self.task.create_probe_target(self.probe.shape[2], CLASS_COUNT)
        loss = step(self.probe, self.task.collate_targets([target, target], "cpu"), 0)
        if not loss.isfinite() or not all(parameter.isfinite().all() for parameter in network.parameters()):
            return "the loss or its gradient is not finite"
        return "no weight changed" if all(map(torch.equal, initial_parameters, network.parameters())) else None

    def check_serialization(self) -> str | None:
        reloaded = self.other_network.eval()
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "weights.safetensors")
            save_weights(path, self.network.state_dict(), CheckpointMetadata(framing=InputGeometry()))
            load_weights(reloaded, path)
        image = self.probe[:1]
        return self._compare_outputs(self._predict(reloaded, image), self._predict(self.network, image))

    def check_operation_count(self) -> str | None:
        operations = count_operations(self.network, self.probe[:1])
        if operations.macs or self.config.component.passthrough:
            return None
        return f"no convolution or matrix product was traced, only: {', '.join(operations.uncounted) or 'nothing'}"

    def check_fast_path(self) -> str | None:
        optimized = optimize_for_inference(PaddedNetwork(self.network), resolve_hardware("cpu", "float32"))
        return self._compare_outputs(optimized(self.probe[:1]), self._predict(self.network, self.probe[:1]))

    def check_other_bands(self) -> str | None:
        for bands in OTHER_BANDS:
            try:
                network = self._build_network(seed=0, bands=bands)
            except WeedbenchError as error:
                if error.__cause__ is None:  # the builder itself rejected these bands
                    continue
                raise
            output = self._predict(network, _create_images(1, 37, 53, len(bands)))
            actual, expected = self.task.get_output_shapes(output, (37, 53), CLASS_COUNT)
            if not self.task.spec.predicts_classes:
                expected[1] = len(bands)
            if actual != expected:
                return f"with in_channels={len(bands)} it returned {actual}, expected {expected}"
        return None

    def _build_network(self, seed: int, bands: tuple[str, ...] = RGB_BANDS) -> nn.Module:
        with torch.random.fork_rng([]):
            torch.manual_seed(seed)
            return build_network(replace(self.config, bands=bands), CLASS_COUNT).eval()

    @staticmethod
    @torch.no_grad()
    def _predict(network: nn.Module, images: Tensor) -> Any:
        return PaddedNetwork(network)(images.clone())

    def _compare_outputs(self, actual: Any, expected: Any) -> str | None:
        """Compare the outputs for the first image of two batches."""
        expected = self.task.to_comparable(expected[0])
        difference = (self.task.to_comparable(actual[0]) - expected).abs().max()
        if difference <= TOLERANCE * expected.abs().max().clamp_min(1):
            return None
        return f"the outputs differ by {difference:.3g}"
