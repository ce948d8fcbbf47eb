"""The option `bands` of a named dataset that stores each band in its own file."""

from collections.abc import Iterable

from weedbench import WeedbenchError, parse_band_names


def parse_band_option(dataset_name: str, value: str | Iterable[str], available: tuple[str, ...]) -> tuple[str, ...]:
    bands = parse_band_names(value)
    if missing := [band for band in bands if band not in available]:
        raise WeedbenchError(
            f"the dataset {dataset_name!r} has no band {','.join(missing)}; its bands are {','.join(available)}"
        )
    return bands


def format_dataset_name(name: str, bands: tuple[str, ...], default_bands: tuple[str, ...]) -> str:
    """Return the name in records, which shows any selection of bands."""
    return name if bands == default_bands else f"{name}:bands={','.join(bands)}"
