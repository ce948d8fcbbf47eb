"""Display of images with any bands."""

from collections.abc import Sequence

from weedbench.data.sample import Pixels
from weedbench.utils.band_names import RGB_BANDS


def convert_to_rgb(pixels: Pixels, bands: Sequence[str]) -> Pixels:
    """Convert an image to RGB for display, without changing its contrast.

    Args:
        pixels: An H×W×C array.
        bands: The names of its C bands.

    Returns:
        An H×W×3 array: gray for a single band, and true color if the image has red, green and blue. Otherwise false
        color: the other bands replace the missing colors, starting with green, so that vegetation appears green.
    """
    if tuple(bands) == RGB_BANDS:
        return pixels
    other_indices = [index for index, name in enumerate(bands) if name not in RGB_BANDS]
    indices = {color: bands.index(color) for color in RGB_BANDS if color in bands}
    if "green" not in indices and other_indices:
        indices["green"] = other_indices.pop(0)
    # Red and blue show one band where either is missing.
    fallback = indices.get("red", indices.get("blue", other_indices[0] if other_indices else indices.get("green", 0)))
    return pixels.take([indices.get(color, fallback) for color in RGB_BANDS], axis=2)
