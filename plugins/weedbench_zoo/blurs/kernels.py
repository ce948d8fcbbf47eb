"""Rasterization of blur kernels, and convolution with them."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from weedbench_zoo.blurs.camera import CameraBlur, PatchInputs, Planes, Statistics
from weedbench_zoo.blurs.windows import ImageSource, Pixels, Window, get_full_window, read_padded_window

if TYPE_CHECKING:  # test images need no torch
    from torch import Tensor

Kernel = NDArray[np.float64]
Points = NDArray[np.inexact]  # complex coordinates: the real part is the column, the imaginary part the row

MAX_KERNEL_RADIUS = 500
MAX_KERNEL_SIZE = 2 * MAX_KERNEL_RADIUS
MAX_FFT_BATCH_PIXELS = 2**17  # small bands are transformed together; a larger batch would exceed the CPU cache
CPU_FFT_SIZE_MULTIPLE = 4  # torch is slow at odd sizes
DEVICE_FFT_SIZE_MULTIPLE = 32  # an accelerator builds a plan for each new size
_NEIGHBOR_OFFSETS = np.array([1.0, 2.0])[:, None, None]


def rasterize_points(points: Points, kernel_size: int, weights: NDArray[np.float64] | float = 1.0) -> Kernel:
    """Distribute each point's weight bilinearly over its four neighboring pixels."""
    coordinates = np.array([points.imag, points.real])
    corners = np.floor(coordinates)
    fractions = coordinates - corners
    # By neighbor, axis and point. Neighbors outside the kernel go to a border, which is cropped.
    indices = np.minimum(np.maximum(corners + _NEIGHBOR_OFFSETS, 0), kernel_size + 1).astype(np.intp)
    axis_weights = np.array([1 - fractions, fractions])
    padded_size = kernel_size + 2
    pixel_indices = indices[:, None, 0] * padded_size + indices[:, 1]
    pixel_weights = weights * axis_weights[:, None, 0] * axis_weights[:, 1]
    kernel = np.bincount(pixel_indices.ravel(), pixel_weights.ravel(), padded_size**2).astype(float, copy=False)
    return kernel.reshape(padded_size, padded_size)[1:-1, 1:-1]


def create_centered_kernel(points: Points, weights: NDArray[np.float64] | None = None) -> Kernel:
    """Create a normalized kernel whose centroid is its center pixel, so that labels stay aligned with the image."""
    points = points - (points.sum() / len(points) if weights is None else np.average(points, weights=weights))
    radius = math.ceil(np.abs([points.real, points.imag]).max())
    kernel = rasterize_points(points + radius * (1 + 1j), 2 * radius + 1, 1.0 if weights is None else weights)
    return kernel / kernel.sum()


def scale_kernel(kernel: Kernel, scale: float) -> Kernel:
    """Return the equivalent kernel for an image resized by `scale`.

    Catmull-Rom weights preserve the kernel's sum, centroid and variance. Bilinear ones would widen it.
    """
    if scale == 1:
        return kernel
    weights = _compute_scaling_weights(len(kernel), scale)
    return np.einsum("ik,jk", np.einsum("ij,jk", weights, kernel), weights)  # `@` would wake the threads of BLAS


@lru_cache(maxsize=128)
def _compute_scaling_weights(kernel_size: int, scale: float) -> NDArray[np.float64]:
    positions = (np.arange(kernel_size) - (kernel_size - 1) // 2) * scale
    radius = math.ceil(positions[-1]) + 1
    distances = np.abs(np.arange(-radius, radius + 1)[:, None] - positions).clip(max=2)
    near_weights = (1.5 * distances - 2.5) * distances**2 + 1
    far_weights = -0.5 * (distances - 1) * (distances - 2) ** 2
    return np.where(distances < 1, near_weights, far_weights)


def find_support(kernel: Kernel) -> Window:
    """Return the smallest window outside which `kernel` is zero."""
    rows, columns = (np.nonzero(kernel.any(axis))[0].tolist() for axis in (1, 0))
    return slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)


def crop_to_support(pixels: Pixels, kernel: Kernel) -> tuple[Pixels, Kernel]:
    """Crop the zeros around `kernel`, and the pixels that only they weight. The valid convolution stays the same."""
    rows, columns = find_support(kernel)
    top, left = len(kernel) - rows.stop, len(kernel) - columns.stop
    return pixels[top : -rows.start or None, left : -columns.start or None], kernel[rows, columns]


def convolve_valid(image: NDArray[np.generic], kernel: Kernel) -> Planes:
    """Convolve each band with `kernel` by FFT, and return the region that needs no padding."""
    height, width, band_count = image.shape
    fft_shape = [fft.next_fast_len(length, real=True) for length in (height, width)]
    kernel_spectrum = fft.rfft2(kernel.astype(np.float32), fft_shape)
    top, left = kernel.shape[0] - 1, kernel.shape[1] - 1
    planes = np.empty((band_count, height - top, width - left), np.float32)
    batch_size = max(MAX_FFT_BATCH_PIXELS // math.prod(fft_shape), 1)
    for start in range(0, band_count, batch_size):
        bands = image[..., start : start + batch_size].transpose(2, 0, 1)
        padded = np.zeros((len(bands), *fft_shape), np.float32)
        padded[:, :height, :width] = bands
        spectrum = fft.rfft2(padded)
        spectrum *= kernel_spectrum
        planes[start : start + batch_size] = fft.irfft2(spectrum, fft_shape)[:, top:height, left:width]
    return planes


def convolve_window(image: ImageSource, kernel: Kernel, window: Window, black_level: int | None = None) -> Planes:
    """Convolve `window` with a square kernel whose origin is at index `(size - 1) // 2`. See `read_padded_window`."""
    return convolve_valid(_read_kernel_window(image, kernel, window, black_level), kernel)


def prepare_convolution(
    image: ImageSource, kernel: Kernel, window: Window, black_level: int | None = None
) -> PatchInputs:
    """Return the inputs with which `correlate_batch` computes `convolve_window`."""
    pixels, kernel = crop_to_support(_read_kernel_window(image, kernel, window, black_level), kernel)
    return {"pixels": pixels, "kernels": kernel[::-1, ::-1].astype(np.float32)}


def correlate_batch(planes: Tensor, kernels: Tensor) -> Tensor:
    """Correlate B x C x H x W `planes` circularly with B `kernels`, on their device.

    Each valid region starts at the top left corner, whatever zeros follow a plane or a kernel. Test images use
    `convolve_valid`, whose rounding is the same on every device.
    """
    import torch

    multiple = CPU_FFT_SIZE_MULTIPLE if planes.is_cpu else DEVICE_FFT_SIZE_MULTIPLE
    height, width = (multiple * fft.next_fast_len(math.ceil(size / multiple), real=True) for size in planes.shape[2:])
    # The conjugate spectra, one axis at a time: the first transform then skips the rows of zero padding.
    kernel_spectra = torch.fft.ifft(torch.fft.ihfft(kernels[:, None], width, norm="forward"), height, 2, "forward")
    return torch.fft.irfft2(torch.fft.rfft2(planes, (height, width)).mul_(kernel_spectra), (height, width))


def _read_kernel_window(image: ImageSource, kernel: Kernel, window: Window, black_level: int | None) -> Pixels:
    return read_padded_window(image, window, len(kernel) // 2, (len(kernel) - 1) // 2, black_level)


@dataclass(frozen=True)
class KernelBlur(CameraBlur):
    """Convolves the whole image with one kernel, with reflection padding."""

    sample_kernel: Callable[[np.random.Generator], Kernel]
    reach: int  # the maximum kernel radius
    uses_paired_images: bool = False
    sample_patch_kernel: Callable[[np.random.Generator], Kernel] | None = None  # a faster `sample_kernel`

    def __post_init__(self) -> None:
        if self.reach > MAX_KERNEL_RADIUS:
            raise ValueError(f"the kernel radius must be at most {MAX_KERNEL_RADIUS} pixels, got {self.reach}")

    def compute_image_intensities(self, image: Pixels, rng: np.random.Generator) -> Planes:
        return convolve_window(image, self.sample_kernel(rng), get_full_window(image))

    def sample_patch_inputs(
        self, image: ImageSource, rng: np.random.Generator, window: Window, scale: float, statistics: Statistics
    ) -> PatchInputs:
        kernel = (self.sample_patch_kernel or self.sample_kernel)(rng)
        return prepare_convolution(image, scale_kernel(kernel, scale), window)

    def compute_batch_intensities(self, planes: Tensor, inputs: dict[str, Any]) -> Tensor:
        return correlate_batch(planes, inputs["kernels"])


def require_non_negative(**options: float | None) -> None:
    for name, value in options.items():
        if value is not None and value < 0:
            raise ValueError(f"{name} must not be negative, got {value}")
