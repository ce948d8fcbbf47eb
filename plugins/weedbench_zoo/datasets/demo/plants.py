"""Random plant geometry. A point is the complex number x + yj, in pixels."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

CROP_LABEL = 1
WEED_LABEL = 2
ROW_SPACING = 110
CROP_SPACING = 84
PIXELS_PER_WEED = 7000
MIDRIB_POINT_COUNT = 14

Points = NDArray[np.complexfloating]
Color = NDArray[np.float64]


class LeafShape(NamedTuple):
    length: float
    half_width_ratio: float  # relative to the length
    taper_exponent: float  # a larger value moves the widest point toward the tip


@dataclass(frozen=True)
class Leaf:
    polygon: Points
    midrib: Points
    color: Color


@dataclass(frozen=True)
class Plant:
    label: int
    leaves: list[Leaf]


def generate_plants(seed: int, index: int, width: int, height: int) -> list[Plant]:
    """Generate the plants of image `index`, in drawing order."""
    rng = np.random.default_rng([seed, index, 0])
    plants = []
    weed_count = 1 + round(width * height / PIXELS_PER_WEED * rng.uniform(0.6, 1.4))
    for _ in range(weed_count):
        center = complex(rng.uniform(4, width - 4), rng.uniform(4, height - 4))
        plants.append(_generate_weed(rng, center))
    for y in _sample_grid_positions(rng, height, ROW_SPACING):
        for x in _sample_grid_positions(rng, width, CROP_SPACING):
            center = complex(x + rng.uniform(-4, 4), y + rng.uniform(-4, 4))
            plants.append(_generate_crop(rng, center))
    return plants


def compute_bounding_box(plant: Plant, width: int, height: int) -> NDArray[np.float64]:
    """Return left, top, right and bottom, clipped to the image."""
    points = np.concatenate([leaf.polygon for leaf in plant.leaves])
    box = [points.real.min(), points.imag.min(), points.real.max(), points.imag.max()]
    return np.clip(box, 0, [width, height, width, height])


def _sample_grid_positions(rng: np.random.Generator, extent: int, spacing: int) -> NDArray[np.floating]:
    offset = rng.uniform(0.2, 0.7) * min(extent, spacing)
    return np.arange(offset, extent - 4, spacing)


def _generate_crop(rng: np.random.Generator, center: complex) -> Plant:
    color = rng.normal((62, 132, 66), 5)
    size = rng.uniform(24, 36)
    outer_shape = LeafShape(size * rng.uniform(0.8, 1.1), 0.25, 1.5)
    inner_shape = LeafShape(0.55 * size, 0.27, 1.3)
    outer_leaves = _generate_rosette(rng, center, [outer_shape] * 4, color, curvature_std=0.2)
    inner_leaves = _generate_rosette(rng, center, [inner_shape] * 3, 1.15 * color, curvature_std=0.2)
    return Plant(CROP_LABEL, outer_leaves + inner_leaves)


def _generate_weed(rng: np.random.Generator, center: complex) -> Plant:
    color = rng.normal((118, 152, 58), 6)
    is_grass = rng.random() < 0.5
    if is_grass:
        shapes = [LeafShape(rng.uniform(20, 36), 0.075, 0.6) for _ in range(rng.integers(3, 7))]
        return Plant(WEED_LABEL, _generate_rosette(rng, center, shapes, color, curvature_std=0.9))
    shape = LeafShape(rng.uniform(11, 19), 0.2, 1.2)
    leaf_count = rng.integers(5, 9)
    return Plant(WEED_LABEL, _generate_rosette(rng, center, [shape] * leaf_count, color, curvature_std=0.3))


def _generate_rosette(
    rng: np.random.Generator, center: complex, shapes: list[LeafShape], color: Color, curvature_std: float
) -> list[Leaf]:
    """Generate one leaf for each shape, at roughly equal angles around `center`."""
    positions = np.linspace(0, 1, MIDRIB_POINT_COUNT)  # from the leaf's base to its tip
    start_angle = rng.uniform(0, 2 * math.pi)
    leaves = []
    for index, shape in enumerate(shapes):
        base_angle = start_angle + 2 * math.pi * index / len(shapes) + rng.normal(0, 0.2)
        angles = base_angle + rng.normal(0, curvature_std) * positions / 2
        directions = np.exp(1j * angles)
        midrib = center + shape.length * positions * directions
        half_widths = 0.5 + shape.length * shape.half_width_ratio * np.sin(math.pi * positions**shape.taper_exponent)
        edge_offsets = 1j * directions * half_widths
        polygon = np.concatenate([midrib + edge_offsets, (midrib - edge_offsets)[::-1]])
        leaves.append(Leaf(polygon, midrib, color * rng.uniform(0.85, 1.15)))
    return leaves
