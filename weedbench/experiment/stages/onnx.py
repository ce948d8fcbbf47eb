"""The stages that convert a trained network to an ONNX model."""

import math
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from weedbench.errors import WeedbenchError
from weedbench.experiment.stages.base import Stage
from weedbench.experiment.stages.network import ONNX_FILENAME, NetworkStage
from weedbench.experiment.stages.views import View
from weedbench.plugins.config import ComponentConfig
from weedbench.utils.extras import require_onnx
from weedbench.utils.hashing import create_rng

if TYPE_CHECKING:
    from weedbench.training.patches import TrainingExample

CALIBRATION_PATCH_COUNT = 32
CALIBRATION_PATCH_SIZE = 128


class ExportStage(Stage):
    name = "export"
    revision = 1

    def __init__(self, source: NetworkStage) -> None:
        parameters = source.config.without_settings("tile").fingerprint
        super().__init__(source.context, f"export {source.config.label} to ONNX", parameters, [source])
        self.source = source

    def validate(self) -> None:
        require_onnx()
        self.source.task.check_exportable(self.source.build_network(), self.source.config)

    def compute_result(self, directory: Path) -> dict[str, Any]:
        source = self.source
        geometry = source.get_record().framing
        checks = source.task.export_onnx(source.load_network(), source.config, geometry, directory / ONNX_FILENAME)
        return {"checks": checks}


class QuantizeStage(Stage):
    """Calibrates on patches of `views`, the images that the network trains on."""

    name = "int8"
    revision = 2

    def __init__(
        self,
        source: NetworkStage,
        views: list[View],
        create_examples: Callable[[View], list["TrainingExample"]],
        preprocess: ComponentConfig | None,
    ) -> None:
        self.source = source
        self.views = views
        self.create_examples = create_examples
        self.preprocess = preprocess
        self.export = ExportStage(source)
        blur = source.context.blur.fingerprint
        parameters = [
            [(view.name, view.content_hash, blur if view.name == "augmented" else None) for view in views],
            preprocess.fingerprint if preprocess else None,
            version("onnxruntime"),
        ]
        if source.context.hardware.needs_symmetric_int8:
            parameters.append("symmetric")
        inputs = [self.export, *(view.stage for view in views)]
        super().__init__(source.context, f"quantize {source.config.label} to int8", parameters, inputs)

    def save_outputs(self) -> None:
        self._save_file(ONNX_FILENAME)

    def validate(self) -> None:
        if not self.context.splits["train"]:
            raise WeedbenchError(f"{self.title}: int8 is calibrated on training images, and the dataset has none")

    def compute_result(self, directory: Path) -> dict[str, Any]:
        from weedbench.backends.onnx.quantization import quantize_onnx_model
        from weedbench.models.factory import round_up_input_size
        from weedbench.models.tensors import to_tensor

        geometry = self.source.get_record().framing
        examples = [example for view in self.views for example in self.create_examples(view)]
        patch_size = round_up_input_size(
            self.source.build_network(), geometry.resize or geometry.tile or CALIBRATION_PATCH_SIZE
        )
        sampler = self.source.task.patch_sampler(
            examples,
            geometry,
            math.prod(self.context.get_image_size("train")),
            self.preprocess.build() if self.preprocess else None,
        )

        def sample_patch(index: int) -> Any:
            example_index = index * len(examples) // CALIBRATION_PATCH_COUNT
            image, _ = sampler.sample_patch(create_rng("calibration", index), example_index, patch_size, None)
            return to_tensor(image)

        patches = map(sample_patch, range(CALIBRATION_PATCH_COUNT))
        source_path = self.export.get_entry().directory / ONNX_FILENAME
        symmetric = self.context.hardware.needs_symmetric_int8
        quantize_onnx_model(source_path, patches, directory / ONNX_FILENAME, symmetric=symmetric)
        return {"calibration": {"split": "train", "patches": CALIBRATION_PATCH_COUNT, "side": patch_size}}
