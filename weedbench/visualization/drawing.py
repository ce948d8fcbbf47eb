"""Class colors, annotated images and image grids."""

import colorsys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from weedbench.data.sample import IGNORE, Pixels
from weedbench.utils.files import write_atomically

Color = tuple[int, int, int]
Panel = tuple[str, Image.Image]  # a title and an image

MARGIN = 8
LINE_HEIGHT = 20
NAMED_COLORS = {"soil": (0, 0, 0), "background": (0, 0, 0), "crop": (40, 190, 70), "weed": (235, 60, 50)}
PALETTE = [(60, 130, 255), (255, 170, 30), (190, 90, 240), (30, 215, 215), (255, 130, 190), (200, 220, 60)]


def get_class_colors(classes: Sequence[str]) -> Pixels:
    """Return an RGB color for each mask value. Classes named soil, crop and weed are black, green and red."""
    hues = (np.multiply(colorsys.hsv_to_rgb(0.618 * index % 1, 0.6, 0.9), 255) for index in range(len(classes)))
    unused_colors = iter([*PALETTE, *hues])
    class_colors = [NAMED_COLORS.get(name.lower()) or next(unused_colors) for name in classes]
    colors = np.zeros((max(len(classes), IGNORE + 1), 3), np.uint8)
    colors[IGNORE] = 255
    colors[: len(classes)] = np.array(class_colors).reshape(-1, 3)
    return colors


def build_legend(classes: Sequence[str]) -> dict[str, Color]:
    return {name: (r, g, b) for name, (r, g, b) in zip(classes, get_class_colors(classes).tolist(), strict=False)}


def fit_image(pixels: Pixels, size: int) -> Image.Image:
    """Shrink an image to fit a square, or enlarge it by an integer factor, which adds no blur."""
    image = Image.fromarray(pixels)
    longest_side = max(image.size)
    if longest_side <= size:
        return image.resize([length * (size // longest_side) for length in image.size], Image.Resampling.NEAREST)
    new_size = [max(1, round(length * size / longest_side)) for length in image.size]
    return image.resize(new_size, Image.Resampling.BILINEAR)


def draw_boxes(
    pixels: Pixels, size: int, boxes: Any, labels: Any, colors: Pixels, scores: Sequence[float] = ()
) -> Image.Image:
    """Fit an image to `size`, and draw its boxes with any scores."""
    image = fit_image(pixels, size)
    draw = ImageDraw.Draw(image)
    for index, box in enumerate(np.reshape(boxes, (-1, 2, 2)) * (image.width / pixels.shape[1])):
        corners = np.sort(box, axis=0).ravel().tolist()
        draw.rectangle(corners, outline=tuple(colors[labels[index] % len(colors)].tolist()), width=2)
        if scores:
            position = corners[0] + 4, corners[1] + 2
            draw.text(position, f"{scores[index]:.2f}", "white", stroke_width=1, stroke_fill="black")
    return image


def get_line_width(image: Image.Image) -> int:
    """Return the width of annotations on a full-size image."""
    return max(2, max(image.size) // 600)


def draw_label(image: Image.Image, text: str, x: float, y: float) -> None:
    """Write outlined text on a full-size image, below and to the right of (x, y)."""
    width = get_line_width(image)
    font = ImageFont.load_default(7 * width)
    position = x + 2 * width, y + width
    ImageDraw.Draw(image).text(position, text, "white", font, stroke_width=width // 2, stroke_fill="black")


def save_image_grid(path: Path, caption: str, rows: Sequence[Sequence[Panel]], legend: Mapping[str, Color]) -> None:
    font = ImageFont.load_default(14)
    cell_width = max(image.width for row in rows for _, image in row)
    row_height = max(image.height for row in rows for _, image in row) + LINE_HEIGHT + MARGIN
    column_count = max(map(len, rows))
    grid_width = max(column_count * (cell_width + MARGIN) + MARGIN, round(font.getlength(caption)) + 2 * MARGIN)

    legend_entries = []
    x, y = MARGIN, MARGIN + LINE_HEIGHT + len(rows) * row_height
    for name, color in legend.items():
        entry_width = LINE_HEIGHT + round(font.getlength(name)) + 2 * MARGIN
        if x > MARGIN and x + entry_width > grid_width:
            x, y = MARGIN, y + LINE_HEIGHT
        legend_entries.append((x, y, name, color))
        x += entry_width

    grid = Image.new("RGB", (grid_width, y + LINE_HEIGHT + MARGIN), "white")
    draw = ImageDraw.Draw(grid)
    draw.text((MARGIN, MARGIN), caption, "black", font)
    for row_index, row in enumerate(rows):
        top = MARGIN + LINE_HEIGHT + row_index * row_height
        for column_index, (title, image) in enumerate(row):
            left = MARGIN + column_index * (cell_width + MARGIN)
            while font.getlength(title) > cell_width and len(title) > 4:
                title = f"{title[: len(title) // 2 - 2]}..{title[len(title) // 2 + 1 :]}"
            draw.text((left, top + 2), title, "dimgray", font)
            grid.paste(image, (left, top + LINE_HEIGHT))
    for x, y, name, color in legend_entries:
        draw.rectangle((x, y + 2, x + 13, y + 15), color, "gray")
        draw.text((x + LINE_HEIGHT, y), name, "black", font)
    with write_atomically(path) as temporary_path:
        grid.save(temporary_path, "PNG", compress_level=3)
