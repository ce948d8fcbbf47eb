"""A reduced overlay of a whole raster."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from weedbench.data.sample import IGNORE, Pixels
from weedbench.deployment.raster.filling import BoolArray
from weedbench.deployment.raster.windows import Region
from weedbench.visualization.false_color import convert_to_rgb

MAX_PREVIEW_SIZE = 2048


def get_preview_step(height: int, width: int) -> int:
    """Return the number of raster pixels from one preview pixel to the next."""
    return -(-max(height, width) // MAX_PREVIEW_SIZE)


class Preview:
    """Every `step`-th pixel of the image and of the mask, in a memory-mapped file that outlasts a kill."""

    def __init__(self, path: Path, height: int, width: int, is_resumed: bool) -> None:
        self.step = get_preview_step(height, width)
        shape = (4, -(-height // self.step), -(-width // self.step))  # red, green, blue and the mask
        self.planes: NDArray[np.uint8] = np.memmap(path, np.uint8, "r+" if is_resumed else "w+", shape=shape)
        if not is_resumed:
            self.planes[:] = IGNORE  # white, as a color and as a class

    def add_block(
        self, block: Region, image: Pixels, bands: Sequence[str], mask: Pixels | None, has_data: BoolArray
    ) -> None:
        """Add the H×W×C `image` and the H×W `mask` of `block`."""
        source = tuple(slice(-axis.start % self.step, None, self.step) for axis in block)
        rows, columns = (slice(-(-axis.start // self.step), -(-axis.stop // self.step)) for axis in block)
        colors = convert_to_rgb(image[source], bands).transpose(2, 0, 1)
        np.copyto(self.planes[:3, rows, columns], colors, where=has_data[source])
        if mask is not None:
            np.copyto(self.planes[3, rows, columns], mask[source], where=has_data[source])

    def get_image(self) -> Image.Image:
        return Image.merge("RGB", [Image.fromarray(plane) for plane in self.planes[:3]])

    def get_mask(self) -> Pixels:
        return np.array(self.planes[3])
