"""The degradations that follow the blur: sensor noise, quantization and JPEG compression."""

from __future__ import annotations

import io
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from weedbench_zoo.blurs.windows import ImageSource, Pixels, Window, expand_window

if TYPE_CHECKING:  # test images need no torch
    from torch import Tensor

Planes = NDArray[np.float32]  # C x H x W intensities in [0, 255]
Statistics = Mapping[str, NDArray[Any]]
PatchInputs = dict[str, Any]  # as `BlurAttributes.prepare_patch` describes; "pixels" is the window with its margin

JPEG_BLOCK_SIZE = 16  # of the subsampled chroma


@dataclass(frozen=True)
class Camera:
    noise: float = 0.0  # standard deviation of the Gaussian noise, in 8-bit levels
    jpeg: int | None = None  # JPEG quality, or None for no compression

    def __post_init__(self) -> None:
        if self.noise < 0:
            raise ValueError(f"noise must not be negative, got {self.noise}")
        if self.jpeg is not None and not 1 <= self.jpeg <= 100:
            raise ValueError(f"jpeg must be a quality from 1 to 100, got {self.jpeg}")

    def capture_image(self, intensities: Planes, rng: np.random.Generator) -> Pixels:
        """Add noise, quantize to H x W x C uint8, and apply JPEG."""
        if self.noise:
            noise = rng.standard_normal((*intensities.shape[1:], len(intensities)), np.float32)
            intensities = intensities + self.noise * noise.transpose(2, 0, 1)
        bands = list(intensities.round().clip(0, 255).astype(np.uint8))
        if self.jpeg is None:
            return np.stack(bands, -1)
        if len(bands) == 3:
            return self._compress_pixels(np.stack(bands, -1))
        return np.stack([self._compress_pixels(band) for band in bands], -1)

    def capture_batch(self, intensities: Tensor, rng: np.random.Generator) -> Tensor:
        """Add noise to a B x C x H x W batch in place, and quantize it to B x H x W x C uint8 on its device."""
        import torch

        if self.noise:
            generator = torch.Generator(intensities.device).manual_seed(int(rng.integers(2**63)))
            intensities += intensities.new_empty(intensities.shape).normal_(0, self.noise, generator=generator)
        return intensities.round_().clamp_(0, 255).short().byte().permute(0, 2, 3, 1)  # int16 is the faster route

    def _compress_pixels(self, pixels: Pixels) -> Pixels:
        buffer = io.BytesIO()
        Image.fromarray(pixels).save(buffer, "JPEG", quality=self.jpeg)
        return np.array(Image.open(buffer))


@dataclass(frozen=True)
class CameraBlur(ABC):
    """Base class of the blurs whose output passes through a `Camera`."""

    camera: Camera

    def __call__(self, image: Pixels, rng: np.random.Generator) -> Pixels:
        return self.camera.capture_image(self.compute_image_intensities(image, rng), rng)

    def blur_patch(
        self, image: ImageSource, rng: np.random.Generator, window: Window, scale: float, statistics: Statistics
    ) -> Pixels:
        """Return a random blur of `window`, of an image that was resized by `scale`."""
        import torch

        # JPEG needs the blocks that the decoder interpolates the window's chroma from.
        margin, alignment = (0, 1) if self.camera.jpeg is None else (JPEG_BLOCK_SIZE + 1, JPEG_BLOCK_SIZE)
        (rows, columns), inner = expand_window(image, window, margin, alignment)
        inputs = self.sample_patch_inputs(image, rng, (rows, columns), scale, statistics)
        inputs |= {name: torch.from_numpy(value.copy())[None] for name, value in inputs.items() if np.ndim(value)}
        intensities = self.compute_batch_intensities(_convert_to_planes(inputs["pixels"]), inputs)[0].numpy()
        intensities = intensities[:, : rows.stop - rows.start, : columns.stop - columns.start]
        return self.camera.capture_image(intensities, rng)[inner]

    def prepare_patch(
        self, image: ImageSource, rng: np.random.Generator, window: Window, scale: float, statistics: Statistics
    ) -> PatchInputs | None:
        """Return the inputs of `blur_batch`, or None with JPEG compression, which runs on the host."""
        return self.sample_patch_inputs(image, rng, window, scale, statistics) if self.camera.jpeg is None else None

    def blur_batch(self, inputs: dict[str, Any], rng: np.random.Generator) -> Tensor:
        intensities = self.compute_batch_intensities(_convert_to_planes(inputs["pixels"]), inputs)
        return self.camera.capture_batch(intensities, rng)

    @abstractmethod
    def compute_image_intensities(self, image: Pixels, rng: np.random.Generator) -> Planes:
        """Sample a blur, and return the blurred image before the camera."""

    @abstractmethod
    def sample_patch_inputs(
        self, image: ImageSource, rng: np.random.Generator, window: Window, scale: float, statistics: Statistics
    ) -> PatchInputs:
        """Sample a blur of `window`, and return what `compute_batch_intensities` needs to apply it."""

    @abstractmethod
    def compute_batch_intensities(self, planes: Tensor, inputs: dict[str, Any]) -> Tensor:
        """Blur the B x C x H x W `planes` of `inputs["pixels"]`. Each window starts at the result's top left corner."""

    @property
    def requires_full_resolution(self) -> bool:
        """Whether `blur_patch` needs a `scale` of 1, as noise and JPEG blocks do."""
        return self.camera.noise > 0 or self.camera.jpeg is not None

    @property
    def approximate_reach(self) -> bool:
        """Whether pixels beyond `reach` can affect a pixel, as they do within a JPEG block."""
        return self.camera.jpeg is not None


def _convert_to_planes(pixels: Tensor) -> Tensor:
    import torch

    return pixels.permute(0, 3, 1, 2).to(torch.float32, memory_format=torch.contiguous_format)
