"""Inference of one network on one whole image, shared by scoring, profiling and deployment."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from weedbench.backends.torch.optimization import optimize_for_inference
from weedbench.data.sample import Pixels
from weedbench.errors import WeedbenchError
from weedbench.hardware import Hardware
from weedbench.inference.tiling import AxisTiling, TileBatcher, blend_tiles, split_axis, split_tiles
from weedbench.models.factory import (
    create_constraint_placeholder,
    get_input_constraints,
    pad_input,
    round_up_input_size,
)
from weedbench.models.input_geometry import InputGeometry
from weedbench.models.tensors import resize_maps
from weedbench.plugins.config import ComponentConfig

# Larger batches of tiles need more memory and are no faster.
CPU_BATCH_PIXELS = 2**17
GPU_BATCH_PIXELS = 2**20


class Predictor(ABC):
    """Scales and pads an image, runs the network, and converts its output. By default there is a single tile."""

    def __init__(
        self,
        config: ComponentConfig,
        network: nn.Module,
        geometry: InputGeometry,
        hardware: Hardware,
        class_count: int,
        onnx_path: Path | None = None,  # an ONNX model that runs in place of `network`
    ) -> None:
        self.config = config
        self.geometry = geometry
        self.class_count = class_count
        self.constraints = create_constraint_placeholder(get_input_constraints(network))  # lets `network` be freed
        self.device = "cpu" if onnx_path else hardware.device
        batch_pixels = GPU_BATCH_PIXELS if hardware.is_gpu else CPU_BATCH_PIXELS
        self.batcher = TileBatcher(0 if hardware.memory_cap_mib or onnx_path else batch_pixels)
        self.network: nn.Module
        if onnx_path:
            from weedbench.backends.onnx.session import OnnxNetwork

            self.network = OnnxNetwork(onnx_path, hardware)
        else:
            self.network = optimize_for_inference(network, hardware)

    def __call__(self, image: Pixels | Tensor, image_name: str = "the image") -> Any:
        """Return an array of pixels, or a JSON value."""
        return move_to_host(self.predict_on_device(image, image_name))

    @torch.inference_mode()
    def predict_on_device(self, image: Pixels | Tensor, image_name: str = "the image") -> Any:
        """Return pixels as a uint8 tensor on the device, which the next predictor accepts without a transfer."""
        return self._predict(image, image_name)

    def plan_tiles(self, height: int, width: int) -> list[AxisTiling]:
        """Return the tiling of an image's rows and columns, at the network's scale."""
        lengths = (round_up_input_size(self.constraints, length) for length in self.geometry.get_size(height, width))
        return [AxisTiling(length, length, [0]) for length in lengths]

    def prepare_input(self, image: Pixels | Tensor) -> Tensor:
        """Return the scaled and padded batch of one image."""
        pixels = image if isinstance(image, Tensor) else torch.from_numpy(np.require(image, requirements=["C", "W"]))
        batch = pixels.to(self.device)[None].permute(0, 3, 1, 2)
        size = self.geometry.get_size(*image.shape[:2])
        # Resized pixels have 8 bits, as in training. Only the CPU resizes uint8, eight times faster than float32.
        resized = resize_maps(batch, size) if batch.is_cpu else resize_maps(batch.float(), size).round_()
        return self._pad(resized.float().div_(255))

    @abstractmethod
    def _predict(self, image: Any, image_name: str) -> Any:
        """Return a uint8 tensor of pixels, or a JSON value. `image` is an array or a tensor."""

    def _pad(self, batch: Tensor) -> Tensor:
        return pad_input(self.constraints, batch)

    def _validate_output(self, output: Any, expected_shape: list[int], image_name: str) -> Tensor:
        actual = list(output.shape) if isinstance(output, Tensor) else type(output).__name__
        if actual != expected_shape:
            raise WeedbenchError(
                f"{self.config} returned {actual}, expected shape {expected_shape}; run `weedbench plugin check`"
            )
        if not output.sum().isfinite():
            raise WeedbenchError(f"{self.config} returned a non-finite output (NaN or infinity) for {image_name}")
        return output


class DensePredictor(Predictor):
    """Runs a network with per-pixel output on overlapping tiles, and blends them."""

    default_tile_size: ClassVar[int]
    tile_overlap: ClassVar[int]

    def plan_tiles(self, height: int, width: int) -> list[AxisTiling]:
        max_size = self.config.settings.get("tile", getattr(self.constraints, "tile", self.default_tile_size))
        overlap = min(self.tile_overlap, max_size // 4)
        multiple = getattr(self.constraints, "size_multiple", 1)
        max_size = max(max_size, 2 * getattr(self.constraints, "min_size", 1))  # equal tiles can be half of max_size
        return [split_axis(axis.length, max_size, overlap, multiple) for axis in super().plan_tiles(height, width)]

    def _predict_strips(self, image: Pixels | Tensor, channel_count: int, image_name: str) -> Iterator[Tensor]:
        """Yield the padded output at the network's scale, in strips of rows from the top."""

        def predict_batch(tiles: Tensor) -> Iterable[Tensor]:
            expected_shape = [len(tiles), channel_count, *tiles.shape[2:]]
            return self._validate_output(self.network(tiles), expected_shape, image_name).split(1)

        rows, columns = self.plan_tiles(*image.shape[:2])
        outputs = self.batcher.predict_tiles(predict_batch, split_tiles(self.prepare_input(image), rows, columns))
        return blend_tiles(outputs, rows, columns, self.device)


def concatenate_strips(strips: Iterable[Tensor], height: int, width: int) -> Tensor:
    """Stack strips of rows, and remove the padding."""
    return torch.cat(list(strips))[:height, :width].contiguous()


def move_to_host(prediction: Any) -> Any:
    """Convert a tensor of pixels to an array. Any other prediction is on the host already."""
    return prediction.cpu().numpy() if isinstance(prediction, Tensor) else prediction
