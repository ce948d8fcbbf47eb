"""Names of spectral bands."""

import re
from collections.abc import Iterable, Sequence

from weedbench.errors import WeedbenchError

RGB_BANDS: tuple[str, ...] = ("red", "green", "blue")
"""The bands of a color image, and the default of `Dataset.bands`."""

_STANDARD_NAMES = {
    "r": "red",
    "g": "green",
    "gre": "green",
    "b": "blue",
    "re": "rededge",
    "reg": "rededge",
    "nearinfrared": "nir",
}


def normalize_band_name(name: str) -> str:
    """Return `name` in lower case without separators, with the abbreviations of cameras expanded."""
    name = re.sub(r"[\W_]+", "", name.lower())
    return _STANDARD_NAMES.get(name, name)


def parse_band_names(names: str | Iterable[str]) -> tuple[str, ...]:
    """Normalize and validate a list of band names.

    Args:
        names: The names, or one text that separates them by commas.

    Returns:
        The names in lower case and without separators. R, G, B and RE become red, green, blue and rededge.

    Raises:
        WeedbenchError: There is no name, or one is empty or repeated.
    """
    items = names if isinstance(names, Iterable) and not isinstance(names, str) else str(names).split(",")
    bands = tuple(normalize_band_name(str(name)) for name in items)
    if not bands or not all(bands) or len(set(bands)) < len(bands):
        raise WeedbenchError(f"bands must be distinct names, as in red,green,blue,nir; got {names!r}")
    return bands


def format_band_names(bands: Sequence[str]) -> str:
    """Format `bands` as the value of an option."""
    return ",".join(bands)
