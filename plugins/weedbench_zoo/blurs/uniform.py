"""Spatially uniform blurs with a linear, disk or measured kernel."""

import csv
import math
from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL import Image

from weedbench import InvalidFileError
from weedbench_zoo.blurs.camera import Camera
from weedbench_zoo.blurs.kernel_tables import read_kernel_table
from weedbench_zoo.blurs.kernels import (
    MAX_KERNEL_SIZE,
    Kernel,
    KernelBlur,
    create_centered_kernel,
    require_non_negative,
)

DEFAULT_LENGTH = 15.0


def compute_blur_length(speed_kmh: float, shutter_s: float | str, gsd_mm: float) -> float:
    """Return the displacement of the ground during the exposure, in pixels."""
    seconds = float(Fraction(shutter_s))
    if min(seconds, gsd_mm) <= 0:
        raise ValueError(f"shutter_s and gsd_mm must be positive, got {shutter_s} and {gsd_mm}")
    return speed_kmh / 3.6 * seconds * 1000 / gsd_mm


def build_linear_blur(
    length: float | None = None,
    angle: float | None = None,
    speed_kmh: float | None = None,
    shutter_s: float | str | None = None,
    gsd_mm: float | None = None,
    severity: float = 1.0,
    noise: float = 0.0,
    jpeg: int | None = None,
) -> KernelBlur:
    """Build a linear motion blur. `angle` is in degrees counterclockwise from horizontal; None samples it per image."""
    require_non_negative(length=length, speed_kmh=speed_kmh, severity=severity)
    if (speed_kmh, shutter_s, gsd_mm) != (None, None, None):
        if length is not None or speed_kmh is None or shutter_s is None or gsd_mm is None:
            raise ValueError("set either length, or all of speed_kmh, shutter_s and gsd_mm")
        length = compute_blur_length(speed_kmh, shutter_s, gsd_mm)
    scaled_length = severity * (DEFAULT_LENGTH if length is None else length)

    def sample_kernel(rng: np.random.Generator) -> Kernel:
        radians = math.radians(rng.uniform(0, 180) if angle is None else angle)
        direction = complex(math.cos(radians), -math.sin(radians))
        point_count = 8 * math.ceil(scaled_length) + 1
        distances = scaled_length * (np.arange(point_count) + 0.5) / point_count
        return create_centered_kernel(distances * direction)

    return KernelBlur(Camera(noise, jpeg), sample_kernel, reach=math.ceil(scaled_length / 2) + 1)


def build_defocus_blur(
    radius: float = 4.0, severity: float = 1.0, noise: float = 0.0, jpeg: int | None = None
) -> KernelBlur:
    """Build a blur whose kernel is an antialiased disk of `radius` pixels."""
    require_non_negative(radius=radius, severity=severity)
    kernel_radius = math.ceil(severity * radius) + 1

    def create_disk_kernel(rng: np.random.Generator) -> Kernel:
        offsets = np.arange(-kernel_radius, kernel_radius + 1)
        disk = (severity * radius + 0.5 - np.hypot(offsets[:, None], offsets)).clip(0, 1)
        return disk / disk.sum()

    return KernelBlur(Camera(noise, jpeg), create_disk_kernel, reach=kernel_radius)


def build_measured_blur(path: Path, severity: float = 1.0, noise: float = 0.0, jpeg: int | None = None) -> KernelBlur:
    """Build a blur from a kernel file, or from a directory of them, sampled per image. `severity` scales their size."""
    require_non_negative(severity=severity)
    kernels = [_resize_kernel(_read_kernel(file), severity, file) for file in _list_kernel_files(path)]

    def sample_kernel(rng: np.random.Generator) -> Kernel:
        return kernels[rng.integers(len(kernels))]

    return KernelBlur(Camera(noise, jpeg), sample_kernel, reach=max(map(len, kernels)) // 2)


def _read_kernel_image(file: Path) -> Kernel:
    with Image.open(file) as image:
        if max(image.size) > MAX_KERNEL_SIZE:
            return np.empty(0)  # not decoded; `_read_kernel` rejects it
        return np.asarray(image.convert("F"))


_KERNEL_READERS = {
    ".npy": lambda file: np.load(file, mmap_mode="r", allow_pickle=False),
    **dict.fromkeys((".txt", ".csv", ".tsv"), read_kernel_table),
    **dict.fromkeys((".png", ".tif", ".tiff", ".bmp"), _read_kernel_image),
}


def _list_kernel_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(file for file in path.glob("[!.]*") if file.suffix.lower() in _KERNEL_READERS)
    if not files:
        raise InvalidFileError(path, f"contains no kernel file ({', '.join(_KERNEL_READERS)})")
    return files


def _read_kernel(file: Path) -> Kernel:
    read_array = _KERNEL_READERS.get(file.suffix.lower())
    if read_array is None:
        raise InvalidFileError(file, f"the suffix of a kernel file must be one of {', '.join(_KERNEL_READERS)}")
    try:
        kernel = read_array(file)
    except (OSError, ValueError, EOFError, csv.Error) as error:
        raise InvalidFileError(file, f"cannot read the kernel: {error}") from error
    if kernel.ndim != 2 or max(kernel.shape) > MAX_KERNEL_SIZE:
        raise InvalidFileError(file, f"a kernel must be a 2-D array of at most {MAX_KERNEL_SIZE} rows and columns")
    if not (0 < kernel.sum() < np.inf and kernel.min() >= 0):
        raise InvalidFileError(file, "a kernel must have finite, non-negative values and a positive sum")
    return np.asarray(kernel, float)


def _resize_kernel(kernel: Kernel, severity: float, file: Path) -> Kernel:
    if severity * max(kernel.shape) > MAX_KERNEL_SIZE:
        raise InvalidFileError(file, f"at severity={severity} the kernel size exceeds {MAX_KERNEL_SIZE} pixels")
    oversampling = max(math.ceil(severity), 1)  # prevents gaps in an enlarged kernel
    weights = kernel.repeat(oversampling, 0).repeat(oversampling, 1)
    rows, columns = np.nonzero(weights)
    return create_centered_kernel((columns + 1j * rows) * (severity / oversampling), weights[rows, columns])
