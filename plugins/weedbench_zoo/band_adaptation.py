"""Adaptation of a first layer that was pretrained on RGB to other bands."""

from collections.abc import Sequence
from itertools import chain, cycle

import torch
from torch import Tensor

from weedbench import RGB_BANDS

COLOR_PRIORITY = ("green", "blue", "red")  # green is first, since vegetation is bright in it, as it is in infrared


def assign_colors(band_names: Sequence[str]) -> list[int]:
    """Return each band's index in RGB: a color keeps its own, and other bands take the absent colors first."""
    free_colors = chain((color for color in COLOR_PRIORITY if color not in band_names), cycle(COLOR_PRIORITY))
    return [RGB_BANDS.index(name if name in RGB_BANDS else next(free_colors)) for name in band_names]


def adapt_input_weight(weight: Tensor, band_names: Sequence[str]) -> Tensor:
    """Convert a convolution's O×3×H×W weight to O×C×H×W, keeping its response to an input that is equal in all bands.

    Each color's filter is divided among its bands, or among all bands if it has none.
    """
    is_assigned = torch.tensor(assign_colors(band_names)) == torch.arange(len(RGB_BANDS))[:, None]
    is_used = is_assigned | ~is_assigned.any(1, keepdim=True)
    fractions = is_used / is_used.sum(1, keepdim=True)
    return torch.einsum("ochw,cb->obhw", weight, fractions.to(weight))
