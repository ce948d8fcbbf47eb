"""Building and checking single components."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from weedbench.cache.store import get_cache_directory
from weedbench.data.loading import load_dataset, resolve_dataset
from weedbench.plugins.component import METRIC_KIND
from weedbench.plugins.config import resolve_component
from weedbench.task_specs import find_task_spec
from weedbench.utils.extras import require_onnx
from weedbench.utils.files import slugify

if TYPE_CHECKING:
    import pandas as pd
    from torch import nn

    from weedbench.checks.dataset_report import DatasetReport

DEFAULT_CLASS_COUNT = 3  # soil, crop and weed


def create(kind: str, name: str, /, **options: Any) -> Any:
    """Build a component.

    Args:
        kind: The component kind, such as "deblurrer" or "dataset".
        name: `NAME`, `NAME:key=value,...` or `FILE.py:builder`.
        **options: The component's options. A model also takes `classes`, the class count, which defaults to 3.
            A metric also takes what a run would supply, such as `class_roles`; by default, for RGB images of soil,
            crop and weed.

    Returns:
        What the builder returns. A network is in evaluation mode and float32, takes any size, and is not tiled.

    Raises:
        WeedbenchError: The name or an option is invalid, or the builder failed.
    """
    if kind == "dataset":
        return load_dataset(resolve_dataset(name, **options))
    if kind == METRIC_KIND:
        from weedbench.metrics.plugin import DEFAULT_ARGUMENTS, MetricPlugin

        arguments = {key: options.pop(key, default) for key, default in DEFAULT_ARGUMENTS.items()}
        return MetricPlugin(resolve_component(kind, name, **options), arguments).instance
    if (spec := find_task_spec(kind)) is None:
        return resolve_component(kind, name, **options).build()

    from weedbench.models.factory import PaddedNetwork, build_network, load_initial_weights

    class_count = options.pop("classes", DEFAULT_CLASS_COUNT) if spec.predicts_classes else 0
    config = resolve_component(kind, name, **options)
    network = build_network(config, class_count)
    load_initial_weights(network, config)
    return PaddedNetwork(network).eval()


def accelerate(net: "nn.Module", hardware: str | Path = "auto", precision: str = "auto") -> "nn.Module":
    """Optimize a network for inference, in the precision and runtime that `run` uses.

    Args:
        net: Any network. It is not modified.
        hardware: The name or file of a hardware profile.
        precision: "float32", "bfloat16" or "float16". By default bfloat16 where it is native, else float32.

    Returns:
        A frozen copy, whose outputs are float32 on the device of its input.

    Raises:
        WeedbenchError: The hardware is unavailable, or the network cannot be exported for an ONNX Runtime profile.
    """
    from weedbench.backends.torch.optimization import optimize_for_inference
    from weedbench.hardware import resolve_hardware

    resolved_hardware = resolve_hardware(hardware, precision)
    if not resolved_hardware.provider:
        return optimize_for_inference(net, resolved_hardware)
    require_onnx()
    from weedbench.backends.onnx.export import convert_to_onnx_runtime

    return convert_to_onnx_runtime(net, resolved_hardware)


def check_data(
    data: str | Path,
    data_root: str | Path | None = None,
    out: str | Path | None = None,
    cache: str | Path | None = None,
    records: str | Path = "leaderboards",
) -> "DatasetReport":
    """Read every file of a dataset, and draw a grid of its images with their labels.

    Args:
        data: A dataset's name, directory or TOML file.
        data_root: The directory of a named dataset.
        out: The directory for the image grid. By default, the cache.
        cache: The cache directory.
        records: The results directory, whose stored splits apply where the split is drawn.

    Returns:
        The problems, the split sizes, the class counts and the path of the image grid.

    Raises:
        WeedbenchError: The dataset cannot be opened at all.
    """
    from weedbench.checks.dataset_report import check_dataset
    from weedbench.experiment.stored_splits import pin_stored_splits
    from weedbench.results.store import ResultStore

    cache_directory = get_cache_directory(cache)
    dataset = load_dataset(resolve_dataset(data, data_root), cache_directory)
    pin_stored_splits(dataset, ResultStore.from_path(records))
    output_directory = Path(out).expanduser() if out else cache_directory / "sheets"
    return check_dataset(dataset, output_directory / f"{slugify(dataset.name)}-check.png")


def check_plugin(name: str, kind: str | None = None) -> "pd.DataFrame":
    """Check a component against its contract.

    Args:
        name: `NAME`, `NAME:key=value,...` or `FILE.py:builder`.
        kind: The component kind. It is needed if several kinds have that name, or if a file is not a deblurrer.

    Returns:
        A row per check, with `check`, `passed`, the problem in `found`, and a hint in `mend`.

    Raises:
        WeedbenchError: The name or an option is invalid.
    """
    import pandas as pd

    from weedbench.checks.plugin import check_component

    return pd.DataFrame(check_component(name, kind))
