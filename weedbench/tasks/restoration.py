"""Restoration: from a blurred image to a sharp one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor

from weedbench.data.sample import Pixels, Sample
from weedbench.errors import WeedbenchError
from weedbench.inference.predictor import DensePredictor, concatenate_strips
from weedbench.metrics.artifacts import find_restoration_artifact
from weedbench.models.input_geometry import InputGeometry
from weedbench.models.tensors import quantize_batch
from weedbench.tasks.base import Outputs, Task, get_shape
from weedbench.training.losses import psnr_loss
from weedbench.training.objective import ValidationResults
from weedbench.training.patches import DecodedExample, DensePatchSampler
from weedbench.training.recipe import Recipe
from weedbench.training.transfer import dequantize_batch, upload_arrays


class RestorationPatchSampler(DensePatchSampler):
    def _decode_example(self, index: int) -> DecodedExample:
        example = self.examples[index]
        assert example.sharp is not None
        image = super()._decode_example(index).image
        return DecodedExample(image, image if example.sharp is example.sample else example.sharp.image)


class RestorationPredictor(DensePredictor):
    default_tile_size = 512
    tile_overlap = 32

    def _predict(self, image: Pixels | Tensor, image_name: str) -> Tensor:
        height, width, channel_count = image.shape
        strips = self._predict_strips(image, channel_count, image_name)
        return concatenate_strips((quantize_batch(strip)[0] for strip in strips), height, width)


class RestorationTask(Task):
    validation_score_name = "PSNR"
    default_recipe = Recipe(lr=1e-3, batch=4, crop=64)
    default_loss = staticmethod(psnr_loss)
    patch_sampler = RestorationPatchSampler
    predictor = RestorationPredictor
    has_dense_output = True
    output_names = ("restored",)
    onnx_output_names = ("restored",)
    output_description = "B x 3 x H x W"

    def collate_targets(self, targets: list[Any], device: str) -> Tensor:
        return dequantize_batch(upload_arrays(targets, device))

    def choose_input_geometry(
        self, recipe: Recipe, image_size: tuple[int, int], samples: Sequence[Sample], may_downscale: bool
    ) -> InputGeometry:
        return InputGeometry()

    def compute_validation_score(self, results: ValidationResults, class_count: int) -> float:
        return float(np.mean([-psnr_loss(restored.clamp(0, 1), sharp).item() for restored, sharp in results]))

    def unpack_prediction(self, image: Pixels, prediction: Pixels, min_score: float) -> Outputs:
        if position := find_restoration_artifact(image, prediction):
            raise WeedbenchError(
                f"restoration artifact near x={position[0]}, y={position[1]}: the deblurrer's output no longer "
                "resembles the image, which may differ from its training data"
            )
        return {"restored": prediction}

    def summarize_outputs(self, outputs: Outputs, classes: Sequence[str]) -> dict[str, Any]:
        return {}

    def get_output_files(self, outputs: Outputs, classes: Sequence[str]) -> dict[str, Pixels]:
        return {"restored": outputs["restored"]}

    def get_output_shapes(self, output: Any, image_size: tuple[int, int], class_count: int) -> tuple[Any, Any]:
        return get_shape(output), [1, 3, *image_size]

    def create_probe_target(self, patch_size: int, class_count: int) -> Pixels:
        return np.zeros((patch_size, patch_size, 3), np.uint8)

    def find_range_problem(self, output: Tensor, input_level: float, class_count: int) -> str | None:
        """An untrained deblurrer may exceed [0, 1], so this detects only ranges such as [0, 255] and [-1, 1]."""
        if problem := super().find_range_problem(output, input_level, class_count):
            return problem
        if -0.5 < output.mean() < 1.5 and output.abs().max() < 4:
            return None
        return f"for an image near {input_level} it returned values from {output.min():.3g} to {output.max():.3g}"
