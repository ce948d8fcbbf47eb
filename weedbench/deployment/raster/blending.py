"""Blending of the per-pixel outputs of adjacent windows, so that no seam separates them."""

import numpy as np
from numpy.typing import NDArray

from weedbench.data.sample import Pixels
from weedbench.deployment.raster.windows import Window, get_region_shape

Layers = dict[str, Pixels]
"""C×H×W arrays by output name."""

WEIGHT_BITS = 8


class WindowBlender:
    """Fades each window in over the tails of its left and upper neighbours. Windows come in row-major order.

    Attributes:
        tails: The pending tails, by "left" or by the column index of the window above.
    """

    def __init__(self) -> None:
        self.tails: dict[str, Layers] = {}

    def blend_window(self, window: Window, layers: Layers) -> Layers:
        """Return the final layers of the window's block, and keep its tails. `layers` is modified."""
        height, width = get_region_shape(window.block)
        layers = _crop_layers(layers, *window.to_local(window.block_with_tails))
        if left_tail := self.tails.pop("left", None):
            _blend_tail(_transpose_layers(left_tail), _transpose_layers(layers))
        self._keep_tail("left", _crop_layers(layers, slice(None), slice(width, None)))
        layers = _crop_layers(layers, slice(None), slice(width))
        if upper_tail := self.tails.pop(str(window.columns.index), None):
            _blend_tail(upper_tail, layers)
        self._keep_tail(str(window.columns.index), _crop_layers(layers, slice(height, None), slice(None)))
        return _crop_layers(layers, slice(height), slice(None))

    def skip_window(self, window: Window) -> None:
        """Discard the tails that reach into a window without data."""
        self.tails.pop("left", None)
        self.tails.pop(str(window.columns.index), None)

    def _keep_tail(self, key: str, layers: Layers) -> None:
        self.tails[key] = {name: planes.copy() for name, planes in layers.items() if planes.size}


def _crop_layers(layers: Layers, rows: slice, columns: slice) -> Layers:
    return {name: planes[:, rows, columns] for name, planes in layers.items()}


def _transpose_layers(layers: Layers) -> Layers:
    return {name: planes.swapaxes(1, 2) for name, planes in layers.items()}


def _blend_tail(tail: Layers, layers: Layers) -> None:
    """Blend `tail` into the first rows of `layers`, in place."""
    row_count = next(iter(tail.values())).shape[1]
    head = _crop_layers(layers, slice(row_count), slice(None))
    weights = ((np.arange(row_count) + 0.5) / row_count * 2**WEIGHT_BITS).astype(np.uint16)[:, None]
    for name in tail.keys() - {"mask"}:
        head[name][...] = _interpolate_planes(tail[name], head[name], weights)
    if "mask" in tail:  # where both windows agree, the class stands: rounded probabilities could tie
        is_disputed = tail["mask"][0] != head["mask"][0]
        head["mask"][0][is_disputed] = head["probabilities"][:, is_disputed].argmax(0)


def _interpolate_planes(first: Pixels, second: Pixels, weights: NDArray[np.uint16]) -> NDArray[np.integer]:
    return (first * (2**WEIGHT_BITS - weights) + second * weights + 2 ** (WEIGHT_BITS - 1)) >> WEIGHT_BITS
