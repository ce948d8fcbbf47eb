"""The values of `--metric` and `--lpips`, for `run` and `score`."""

from collections.abc import Iterable

from weedbench.errors import WeedbenchError
from weedbench.plugins.component import METRIC_KIND
from weedbench.plugins.config import ComponentConfig, resolve_component


def resolve_metrics(texts: Iterable[str], lpips: bool = False) -> tuple[ComponentConfig, ...]:
    """Resolve each distinct metric once. `lpips` is short for the metric of that name."""
    configs: dict[str, ComponentConfig] = {}
    for text in (*texts, *(["lpips"] if lpips else [])):
        config = resolve_component(METRIC_KIND, text)
        if configs.setdefault(config.label, config).fingerprint != config.fingerprint:
            raise WeedbenchError(f"two different metrics are named {config.label!r}; rename one of their files")
    return tuple(configs.values())
