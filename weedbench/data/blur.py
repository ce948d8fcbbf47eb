"""Apply a blur and enforce its contract."""

import numpy as np

from weedbench.data.sample import Pixels
from weedbench.errors import WeedbenchError
from weedbench.plugins.protocols import Blur


def apply_blur(blur: Blur, image: Pixels, rng: np.random.Generator) -> Pixels:
    output = blur(image.copy(), rng)
    if not isinstance(output, np.ndarray) or (output.shape, output.dtype) != (image.shape, np.uint8):
        raise WeedbenchError(f"a blur must return a uint8 array of its input's shape {image.shape}")
    return output
