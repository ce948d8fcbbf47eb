"""The settings of `run`, from flags, a suite or both. Nothing heavy is imported, so errors are reported at once."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path
from typing import Annotated, Any

import msgspec

from weedbench.data.loading import resolve_dataset
from weedbench.errors import WeedbenchError
from weedbench.plugins.config import ComponentConfig, resolve_component
from weedbench.plugins.metric_configs import resolve_metrics
from weedbench.plugins.registry import get_registry
from weedbench.task_specs import list_model_specs
from weedbench.training.budget import Budget
from weedbench.utils.toml_files import read_named_toml
from weedbench.utils.validation import validate_model

SUITE_DIRECTORY = Path(__file__).parents[1] / "suites"
MAX_COMBINATIONS = 10_000

NonEmpty = msgspec.Meta(min_length=1)
Names = str | Annotated[list[str], NonEmpty] | None


class RunSettings(msgspec.Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """The keys of a suite, apart from the model flags, which come from the task specs. A list is swept."""

    data: Names = None
    data_root: str | None = None
    test_data: Names = None
    test_data_root: str | None = None
    class_map: str | dict[str, str] | None = None
    folds: int | None = None
    blur: Names = None
    scheme: Names = None
    deblur: Names = None
    preprocess: Names = None
    budget: str | None = None
    steps: int | None = None
    seed: int | Annotated[list[int], NonEmpty] | None = None
    metric: Names = None
    lpips: bool | None = None
    joint: bool | None = None
    select: bool | None = None


@dataclass(frozen=True)
class ExperimentConfig:
    """Stands for every combination of its lists."""

    datasets: list[ComponentConfig]
    test_datasets: list[ComponentConfig | None]  # None stands for the training dataset
    class_map: dict[str, str]
    fold_count: int | None
    blurs: list[ComponentConfig]
    schemes: list[ComponentConfig]
    deblurrers: list[ComponentConfig]
    preprocessors: list[ComponentConfig | None]
    models: list[ComponentConfig]
    seeds: list[int]
    budget: Budget
    metrics: tuple[ComponentConfig, ...]  # all of them are scored in each row
    joint: bool
    select: bool


def read_experiment_configs(
    suite: str | Path | None, flags: Mapping[str, Any], cache_directory: Path | None = None
) -> list[ExperimentConfig]:
    """Return one configuration per run of `suite`. A flag overrides its setting in all of them."""
    overrides = {
        name: value for name, value in flags.items() if value is not None and value is not False and value != ()
    }
    runs = [{}] if suite is None else _read_suite(suite)
    return [_create_config({**settings, **overrides}, cache_directory) for settings in runs]


def expand_sweep(text: str) -> list[str]:
    """Expand `name:a=[1,2],b=[x,y]` to its four combinations."""
    pieces = re.split(r"(?<==)\[([^\]]*)\](?=,|$)", text)
    alternatives = [
        [value.strip() for value in piece.split(",")] if index % 2 else [piece] for index, piece in enumerate(pieces)
    ]
    texts = ["".join(parts) for parts in islice(product(*alternatives), MAX_COMBINATIONS + 1)]
    if len(texts) > MAX_COMBINATIONS:
        raise WeedbenchError(f"{text[:60]} expands to more than {MAX_COMBINATIONS:,} combinations")
    return texts


def _read_suite(suite: str | Path) -> list[dict[str, Any]]:
    """Return the settings of each `[[runs]]` table, merged over those at the top of the file."""
    model_fields = [(spec.flag, Names, None) for spec in list_model_specs()]
    run_model: Any = msgspec.defstruct("Run", model_fields, bases=(RunSettings,))
    runs_field: Any = ("runs", Annotated[list[run_model], NonEmpty] | None, None)
    path, content = read_named_toml("suite", suite, SUITE_DIRECTORY)
    suite_model = msgspec.defstruct("Suite", [runs_field], bases=(run_model,))
    shared = msgspec.to_builtins(validate_model(content, suite_model, path))
    runs = shared.pop("runs", [{}])
    return [{**shared, **run} for run in runs]


def _create_config(settings: Mapping[str, Any], cache_directory: Path | None) -> ExperimentConfig:
    def list_values(name: str, default: Any = ()) -> list[Any]:
        value = settings.get(name, default)
        items = value if isinstance(value, Sequence) and not isinstance(value, str) else [value]
        return [result for item in items for result in (expand_sweep(item) if isinstance(item, str) else [item])]

    preprocessors = list_values("preprocess") or ["none"]
    config = ExperimentConfig(
        datasets=[
            resolve_dataset(text, settings.get("data_root"))
            for text in list_values("data", _get_default_name("dataset"))
        ],
        test_datasets=[resolve_dataset(text, settings.get("test_data_root")) for text in list_values("test_data")]
        or [None],
        class_map=_parse_class_map(settings.get("class_map", {})),
        fold_count=settings.get("folds"),
        blurs=[resolve_component("blur", text) for text in list_values("blur", _get_default_name("blur"))],
        schemes=[resolve_component("scheme", text) for text in list_values("scheme")],
        deblurrers=[resolve_component("deblurrer", text, cache_directory) for text in list_values("deblur")],
        preprocessors=[None if text == "none" else resolve_component("preprocess", text) for text in preprocessors],
        models=[
            resolve_component(spec.kind, text, cache_directory)
            for spec in list_model_specs()
            for text in list_values(spec.flag)
        ],
        seeds=list_values("seed", 0),
        budget=Budget(settings.get("budget", "quick"), settings.get("steps")),
        metrics=resolve_metrics(list_values("metric"), settings.get("lpips", False)),
        joint=settings.get("joint", False),
        select=settings.get("select", False),
    )
    needs_model = config.schemes or any(config.preprocessors) or config.select or config.joint or not config.deblurrers
    if needs_model and not config.models:
        raise WeedbenchError(f"name a model with one of {', '.join(f'--{spec.flag}' for spec in list_model_specs())}")
    if config.joint and all(deblurrer.component.passthrough for deblurrer in config.deblurrers):
        raise WeedbenchError("--joint trains a deblurrer together with the model, so it needs --deblur NAME")
    _check_test_settings(settings)
    return config


def _check_test_settings(settings: Mapping[str, Any]) -> None:
    if "folds" in settings:
        if not isinstance(settings["folds"], int) or settings["folds"] < 2:
            raise WeedbenchError(f"--folds must be an integer of at least 2, not {settings['folds']!r}")
        if settings.get("test_data"):
            raise WeedbenchError("--folds tests on the images of --data, so it cannot be combined with --test-data")
    for name in ("class_map", "test_data_root"):
        if settings.get(name) and not settings.get("test_data"):
            raise WeedbenchError(f"--{name.replace('_', '-')} needs --test-data")


def _parse_class_map(value: str | Mapping[str, str]) -> dict[str, str]:
    """Parse `OLD=NEW,OLD=NEW`, or copy a mapping. The result is sorted, since it is hashed and displayed."""
    pairs = [pair.split("=") for pair in value.split(",")] if isinstance(value, str) else list(map(list, value.items()))
    class_map: dict[str, str] = {}
    for pair in pairs:
        names = [str(name).strip() for name in pair]
        if len(names) != 2 or not all(names) or names[0] in class_map:
            raise WeedbenchError(f"--class-map: cannot parse {'='.join(names)!r}; write each class once, as OLD=NEW")
        class_map[names[0]] = names[1]
    return dict(sorted(class_map.items()))


def _get_default_name(kind: str) -> str:
    """Return the name of the built-in default. Only built-in components have a `source_digest`."""
    components = get_registry().list_components(kind)
    return next(component.name for component in components if component.default and component.source_digest is not None)
