"""Rendering of the synthetic images and masks."""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter

from weedbench_zoo.datasets.demo.plants import Color, Leaf, Points, generate_plants

SUPERSAMPLING = 2  # the canvas is this many times the output size, for antialiasing
PIXELS_PER_STONE = 450


def render_mask(seed: int, index: int, width: int, height: int) -> NDArray[np.uint8]:
    canvas = Image.new("L", (SUPERSAMPLING * width, SUPERSAMPLING * height))
    draw = ImageDraw.Draw(canvas)
    for plant in generate_plants(seed, index, width, height):
        for leaf in plant.leaves:
            draw.polygon(_convert_points(leaf.polygon), plant.label)
    return np.array(canvas.resize((width, height), Image.Resampling.NEAREST))


def render_image(seed: int, index: int, width: int, height: int) -> NDArray[np.uint8]:
    rng = np.random.default_rng([seed, index, 1])
    leaves = [leaf for plant in generate_plants(seed, index, width, height) for leaf in plant.leaves]
    canvas = _render_soil(rng, (SUPERSAMPLING * width, SUPERSAMPLING * height))
    _draw_stones(rng, canvas)
    _draw_shadows(canvas, leaves)
    _draw_leaves(canvas, leaves)

    brightness = rng.uniform(0.85, 1.15)
    fine_noise = _generate_noise(rng, (width, height), cell_size=6)
    coarse_noise = _generate_noise(rng, (width, height), cell_size=90)
    illumination = brightness * (1 + 0.04 * fine_noise + 0.06 * coarse_noise)
    pixels = np.asarray(canvas.reduce(SUPERSAMPLING)) * illumination[..., None]
    return np.clip(pixels, 0, 255).astype(np.uint8)


def _render_soil(rng: np.random.Generator, size: tuple[int, int]) -> Image.Image:
    octaves = [_generate_noise(rng, size, cell_size * SUPERSAMPLING) * cell_size**0.8 for cell_size in (2, 4, 9, 20)]
    height_map = np.sum(octaves, 0)
    slope = height_map - np.roll(height_map, (1, 1), (0, 1))
    slope[0] = 0  # np.roll wraps around at the first row and column
    slope[:, 0] = 0
    shading = 1 + 0.09 * slope + 0.006 * height_map
    pixels = rng.normal((112, 86, 64), 3) * shading[..., None]
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def _draw_stones(rng: np.random.Generator, canvas: Image.Image) -> None:
    draw = ImageDraw.Draw(canvas)
    unit_heptagon = np.exp(2j * math.pi * np.arange(7) / 7)
    stone_count = canvas.width * canvas.height // (PIXELS_PER_STONE * SUPERSAMPLING**2)
    for _ in range(stone_count):
        center = complex(*rng.uniform(0, canvas.size) / SUPERSAMPLING)
        radius = 0.8 + rng.exponential(1.3)
        polygon = center + unit_heptagon * radius * rng.uniform(0.7, 1.2, 7)
        color = np.multiply((150, 134, 116), rng.uniform(0.7, 1.25))
        draw.polygon(_convert_points(polygon + (0.9 + 0.9j)), (52, 40, 30))  # the shadow
        draw.polygon(_convert_points(polygon), _convert_color(color))


def _draw_shadows(canvas: Image.Image, leaves: list[Leaf]) -> None:
    opacity = Image.new("L", canvas.size)
    draw = ImageDraw.Draw(opacity)
    for leaf in leaves:
        draw.polygon(_convert_points(leaf.polygon + (2.5 + 2.5j)), 130)
    canvas.paste((20, 14, 10), mask=opacity.filter(ImageFilter.GaussianBlur(1.5 * SUPERSAMPLING)))


def _draw_leaves(canvas: Image.Image, leaves: list[Leaf]) -> None:
    draw = ImageDraw.Draw(canvas)
    for leaf in leaves:
        highlighted_half = np.concatenate([leaf.polygon[: len(leaf.midrib)], leaf.midrib[::-1]])
        draw.polygon(_convert_points(leaf.polygon), _convert_color(0.88 * leaf.color))
        draw.polygon(_convert_points(highlighted_half), _convert_color(1.06 * leaf.color))
        draw.line(_convert_points(leaf.midrib[:-1]), _convert_color(leaf.color + 40))


def _generate_noise(rng: np.random.Generator, size: tuple[int, int], cell_size: int) -> NDArray[np.float32]:
    """Generate Gaussian noise on a grid of `cell_size` pixels, and interpolate it to `size`."""
    width, height = size
    grid = rng.standard_normal((height // cell_size + 2, width // cell_size + 2), np.float32)
    return np.asarray(Image.fromarray(grid).resize(size, Image.Resampling.BICUBIC))


def _convert_points(points: Points) -> list[tuple[float, float]]:
    """Convert points to Pillow coordinates on the supersampled canvas."""
    return [(point.real, point.imag) for point in (SUPERSAMPLING * points).tolist()]


def _convert_color(color: Color) -> tuple[int, ...]:
    """Convert a color to Pillow's 8-bit RGB tuple."""
    return tuple(color.clip(0, 255).astype(int).tolist())
