"""Camera shake along a random trajectory (Boracchi and Foi, 2012), with the parameters of DeblurGAN.

`anxiety` is the authors' term for the strength of the random perturbations; 0 gives a straight line.
`exposure` is the fraction of the trajectory during which the shutter is open.
"""

from __future__ import annotations

import cmath
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from weedbench_zoo.blurs.camera import Camera, CameraBlur, PatchInputs, Planes, Statistics
from weedbench_zoo.blurs.intensity_range import compute_range_statistics, estimate_range
from weedbench_zoo.blurs.kernels import (
    Kernel,
    KernelBlur,
    Points,
    convolve_window,
    correlate_batch,
    create_centered_kernel,
    prepare_convolution,
    rasterize_points,
    require_non_negative,
    scale_kernel,
)
from weedbench_zoo.blurs.windows import ImageSource, Pixels, Window, get_full_window

if TYPE_CHECKING:  # test images need no torch
    from torch import Tensor

POINT_COUNT = 2000
TRAJECTORY_LENGTH = 60  # in pixels, at severity 1
DEBLURGAN_KERNEL_SIZE = 64  # at severity 1
ANXIETY_CHOICES = (0.01, 0.009, 0.008, 0.007, 0.005, 0.003)
EXPOSURE_CHOICES = (0.1, 0.5, 1.0)
MAX_WALK_PARAMETERS = (0.7, 0.2, 10, 2 * math.pi)  # centripetal gain, impulse rate, Gaussian gain and initial angle
BANK_SIZE = 128  # trajectories for each anxiety
BANK_SEED = 2012
PATCH_POINT_STRIDE = 8  # at severity 1: a training kernel takes a point every quarter of a pixel


def sample_trajectory(rng: np.random.Generator | np.random.RandomState, anxiety: float, exposure: float = 1) -> Points:
    """Sample a constant-speed random walk with Gaussian, centripetal and impulsive perturbations.

    The walk ends with `exposure`, on which the random draws do not depend.
    """
    centripetal_gain, impulse_rate, gaussian_gain, angle = (limit * rng.random() for limit in MAX_WALK_PARAMETERS)
    noise, impulse_factors = _sample_perturbations(rng, impulse_rate * anxiety)
    forces = (gaussian_gain * noise[: _count_exposed_points(exposure)]).tolist()
    return _integrate_walk(anxiety, cmath.rect(1, angle), centripetal_gain, forces, impulse_factors)


def _integrate_walk(
    anxiety: float, direction: Any, centripetal_gain: Any, forces: Iterable[Any], impulse_factors: Mapping[int, Any]
) -> Points:
    """Return the point after each step. The values are scalars, or arrays with an element for each of many walks."""
    step_length = TRAJECTORY_LENGTH / (POINT_COUNT - 1)
    perturbation_gain = anxiety * step_length
    velocity = (anxiety or step_length) * direction
    point = 0j * abs(direction)
    points = [point]
    for step, gaussian_force in enumerate(forces):
        acceleration = perturbation_gain * (gaussian_force - centripetal_gain * point)
        if step in impulse_factors:
            acceleration += velocity * impulse_factors[step]
        velocity += acceleration
        velocity *= step_length / abs(velocity)
        point = point + velocity
        points.append(point)
    return np.array(points, complex)


def _create_impulse_factor(uniform_variate: float) -> complex:
    """Return the factor of the velocity that, added to it, approximately reverses its direction."""
    return cmath.rect(2, math.pi + uniform_variate - 0.5)


def _sample_perturbations(
    rng: np.random.Generator | np.random.RandomState, impulse_probability: float
) -> tuple[Points, dict[int, complex]]:
    """Return the Gaussian noise of every step, and by step the factors that turn the velocity into an impulse."""
    # Drawing arrays would change the values, since a normal variate consumes a variable number of random bits.
    draw_uniform = rng.random
    draw_normal = rng.standard_normal
    noise = []
    impulse_factors = {}
    for step in range(POINT_COUNT - 1):
        if draw_uniform() < impulse_probability:
            impulse_factors[step] = _create_impulse_factor(draw_uniform())
        noise.append(draw_normal())
        noise.append(draw_normal())
    return np.array(noise, float).view(complex), impulse_factors


def sample_bank_trajectory(rng: np.random.Generator, anxiety: float, exposure: float = 1) -> Points:
    """Sample a trajectory from a fixed bank, at any angle and mirrored at random, since the walk is isotropic.

    It replaces `sample_trajectory` in training, and has all of its points whatever the `exposure`.
    """
    trajectory = _create_bank(anxiety)[rng.integers(BANK_SIZE)]
    if rng.random() < 0.5:
        trajectory = trajectory.conj()
    return trajectory * cmath.rect(1, 2 * math.pi * rng.random())


@lru_cache(maxsize=2 * len(ANXIETY_CHOICES))
def _create_bank(anxiety: float) -> Points:
    """Sample `BANK_SIZE` trajectories at once, distributed as those of `sample_trajectory`, with a row for each."""
    rng = np.random.default_rng([BANK_SEED, *float(anxiety).as_integer_ratio()])
    centripetal_gains, impulse_rates, gaussian_gains, angles = (
        limit * rng.random(BANK_SIZE) for limit in MAX_WALK_PARAMETERS
    )
    forces = gaussian_gains * rng.standard_normal((POINT_COUNT - 1, 2 * BANK_SIZE)).view(complex)
    impulse_factors: dict[int, Points] = defaultdict(lambda: np.zeros(BANK_SIZE, complex))
    for step, index in np.argwhere(rng.random(forces.shape) < impulse_rates * anxiety).tolist():
        impulse_factors[step][index] = _create_impulse_factor(rng.random())
    return _integrate_walk(anxiety, np.exp(1j * angles), centripetal_gains, forces, impulse_factors).T.copy()


def _count_exposed_points(exposure: float) -> int:
    return max(round(exposure * POINT_COUNT), 1)


def select_exposed_points(trajectory: Points, exposure: float) -> Points:
    return trajectory[1 : _count_exposed_points(exposure) + 1]


def center_bounding_box(trajectory: Points, kernel_size: int) -> Points:
    """Move the trajectory's bounding box to the approximate center of the kernel, with DeblurGAN's rounding."""

    def center_axis(coordinates: NDArray[np.float64]) -> NDArray[np.float64]:
        coordinates = coordinates - coordinates.min()
        coordinates = coordinates - coordinates[0] % 1 + 1
        return coordinates + math.ceil((kernel_size - coordinates.max()) / 2)

    return center_axis(trajectory.real) + 1j * center_axis(trajectory.imag)


def _sample_motion(rng: np.random.Generator, anxiety: float | None, exposure: float | None) -> tuple[float, float]:
    """Return `anxiety` and `exposure`. An argument that is None is sampled."""
    # Both are always sampled, so that setting one does not change the later random numbers.
    sampled_anxiety = ANXIETY_CHOICES[rng.integers(len(ANXIETY_CHOICES))]
    sampled_exposure = EXPOSURE_CHOICES[rng.integers(len(EXPOSURE_CHOICES))]
    return sampled_anxiety if anxiety is None else anxiety, sampled_exposure if exposure is None else exposure


@dataclass(frozen=True)
class DeblurGANBlur(CameraBlur):
    """DeblurGAN's blur. It declares no `reach`, because min-max normalization depends on the whole image."""

    severity: float
    anxiety: float | None
    exposure: float | None

    @property
    def kernel_size(self) -> int:
        return 2 * math.ceil(self.severity * TRAJECTORY_LENGTH / 2) + DEBLURGAN_KERNEL_SIZE - TRAJECTORY_LENGTH

    def sample_kernel(self, rng: np.random.Generator, sample_points: Callable[..., Points]) -> Kernel:
        anxiety, exposure = _sample_motion(rng, self.anxiety, self.exposure)
        trajectory = center_bounding_box(self.severity * sample_points(rng, anxiety), self.kernel_size)
        kernel = rasterize_points(select_exposed_points(trajectory, exposure), self.kernel_size)
        return kernel / kernel.sum()

    def compute_image_intensities(self, image: Pixels, rng: np.random.Generator) -> Planes:
        kernel = self.sample_kernel(rng, sample_trajectory)
        planes = convolve_window(image, kernel, get_full_window(image), int(image.min()))
        return (planes - planes.min()) * _compute_gain(planes.min(), planes.max())

    def compute_image_statistics(self, image: Pixels) -> Statistics:
        return compute_range_statistics(image, self.kernel_size)

    def sample_patch_inputs(
        self, image: ImageSource, rng: np.random.Generator, window: Window, scale: float, statistics: Statistics
    ) -> PatchInputs:
        kernel = self.sample_kernel(rng, sample_bank_trajectory)
        minimum, maximum = estimate_range(statistics, kernel)
        gain = _compute_gain(minimum, maximum)
        inputs = prepare_convolution(
            image, gain * scale_kernel(kernel, scale), window, statistics["black_level"].item()
        )
        return inputs | {"offsets": np.full((1, 1, 1), -gain * minimum, np.float32)}

    def compute_batch_intensities(self, planes: Tensor, inputs: dict[str, Any]) -> Tensor:
        return correlate_batch(planes, inputs["kernels"]).add_(inputs["offsets"])


def _compute_gain(minimum: float, maximum: float) -> float:
    """Return the factor that stretches the range from `minimum` to `maximum` to 255 levels."""
    return 255 / max(float(maximum - minimum), 1e-3)


def build_centered_blur(
    severity: float = 1.0,
    anxiety: float | None = None,
    exposure: float | None = None,
    noise: float = 0.0,
    jpeg: int | None = None,
) -> KernelBlur:
    """Build a trajectory blur that keeps the image aligned with its labels."""
    require_non_negative(severity=severity, anxiety=anxiety)
    if exposure is not None and not 0 < exposure <= 1:
        raise ValueError(f"exposure must be greater than 0 and at most 1, got {exposure}")

    def sample_kernel(sample_points: Callable[..., Points], stride: int, rng: np.random.Generator) -> Kernel:
        sampled_anxiety, exposed_fraction = _sample_motion(rng, anxiety, exposure)
        trajectory = sample_points(rng, sampled_anxiety, exposed_fraction)
        points = select_exposed_points(trajectory, exposed_fraction)
        return create_centered_kernel(severity * points[(len(points) - 1) % stride // 2 :: stride])

    return KernelBlur(
        Camera(noise, jpeg),
        partial(sample_kernel, sample_trajectory, 1),
        reach=math.ceil(severity * TRAJECTORY_LENGTH / 2) + 1,
        sample_patch_kernel=partial(
            sample_kernel, sample_bank_trajectory, math.ceil(PATCH_POINT_STRIDE / max(severity, 1))
        ),
    )


def build_deblurgan_blur(
    severity: float = 1.0,
    anxiety: float | None = None,
    exposure: float | None = None,
    noise: float = 0.0,
    jpeg: int | None = None,
) -> DeblurGANBlur:
    """Build DeblurGAN's blur, with its offset, zero padding and min-max normalization."""
    camera = build_centered_blur(severity, anxiety, exposure, noise, jpeg).camera  # also validates the options
    return DeblurGANBlur(camera, severity, anxiety, exposure)


def build_real_blur() -> KernelBlur:
    """Select the dataset's paired images, with a trajectory blur where training needs on-the-fly or aligned blur."""
    return replace(build_centered_blur(), uses_paired_images=True)
