"""What later stages need from a stage that produces a network's weights."""

from abc import abstractmethod
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from weedbench.experiment.stages.base import Stage
from weedbench.plugins.config import ComponentConfig
from weedbench.results.schema import NetworkRecord
from weedbench.tasks import load_task

if TYPE_CHECKING:
    from torch import nn

    from weedbench.inference.predictor import Predictor
    from weedbench.tasks.base import Task

WEIGHTS_FILENAME = "weights.safetensors"
ONNX_FILENAME = "graph.onnx"


class NetworkStage(Stage):
    """Imports the network code only when it is used, so that a cached run starts quickly."""

    config: ComponentConfig
    classes: list[str]  # in the order of the network's outputs
    class_indices: list[int]  # the dataset's index of each of `classes`

    @property
    @abstractmethod
    def onnx_stage(self) -> Stage | None:
        """The stage whose ONNX model runs in place of the network, if the hardware profile uses ONNX Runtime."""

    @property
    def is_in_dataset_order(self) -> bool:
        """Whether the network's classes are the dataset's, in the same order, apart from an omitted background."""
        class_count = len(self.context.dataset.classes)
        return self.class_indices == list(range(class_count - len(self.classes), class_count))

    @cached_property
    def task(self) -> "Task":
        return load_task(self.config.component.kind)

    def get_record(self) -> NetworkRecord:
        entry = self.get_entry()
        return msgspec.convert({**entry.result, "sha256": entry.files[WEIGHTS_FILENAME]}, NetworkRecord)

    def get_weights_path(self) -> Path:
        return self.get_entry().directory / WEIGHTS_FILENAME

    def get_onnx_path(self) -> Path | None:
        return self.onnx_stage.get_entry().directory / ONNX_FILENAME if self.onnx_stage else None

    def build_network(self) -> "nn.Module":
        """Return the network with random weights."""
        from weedbench.models.factory import build_network

        return build_network(self.config, len(self.classes))

    def load_network(self) -> "nn.Module":
        """Return the network with this stage's weights, in evaluation mode."""
        from weedbench.models.checkpoint import load_weights

        network = self.build_network()
        load_weights(network, self.get_weights_path())
        return network.eval()

    def create_predictor(self) -> "Predictor":
        return self.task.predictor(
            self.config,
            self.load_network(),
            self.get_record().framing,
            self.context.hardware,
            len(self.classes),
            self.get_onnx_path(),
        )
