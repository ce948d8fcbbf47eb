"""Running one entry through the benchmark's protocol."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from weedbench.cache.store import get_cache_directory
from weedbench.errors import RowsFailed, WeedbenchError, create_unknown_name_error
from weedbench.plugins.config import ComponentConfig, resolve_component
from weedbench.results.benchmark import TRAINING_VARIANTS, Benchmark, load_benchmark
from weedbench.results.store import ResultStore
from weedbench.task_specs import RESTORATION, SEGMENTATION

if TYPE_CHECKING:
    import pandas as pd

    from weedbench.experiment.benchmark_cost import EntryProfiler
    from weedbench.results.benchmark_table import BenchmarkTable
    from weedbench.results.entries import Entry

logger = logging.getLogger(__name__)

DataRoots = str | Path | Mapping[str, str | Path] | None


def benchmark(
    *,
    seg: str | None = None,
    deblur: str | None = None,
    preprocess: str | None = None,
    train: str | None = None,
    joint: bool = False,
    seed: int | Sequence[int] = 0,
    data: str | Sequence[str] | None = None,
    data_root: DataRoots = None,
    weights: str | Path | None = None,
    cost: bool = True,
    cost_only: bool = False,
    retime: bool = False,
    plugin: str | Sequence[str] = (),
    figures: bool = True,
    hardware: str | Path = "auto",
    precision: str = "auto",
    cluster: str | None = None,
    out: str | Path = "leaderboards",
    cache: str | Path | None = None,
    dry_run: bool = False,
) -> "pd.DataFrame":
    """Train and test one entry on every dataset and condition of the benchmark. A repeated call resumes.

    Args:
        seg: The segmenter of an entry of the pipeline track.
        deblur: The deblurrer. Without `seg`, it enters the deblurring track, before the reference segmenters.
        preprocess: A preprocessor, applied before `seg`.
        train: The image variant that `seg` trains on: "augmented" (the default), "sharp", "blurred", "mixed" or
            "restored".
        joint: Whether to train the deblurrer through the segmenter. With `train="restored"`, both train together.
        seed: One or more training seeds.
        data: The datasets to run. By default, all; an entry is ranked once it has all.
        data_root: The directory of each dataset by its name, or a directory with a subdirectory for each. The other
            datasets are downloaded.
        weights: The directory of the published reference segmenters. By default, `weights` in the working directory
            or in the source checkout.
        cost: Whether to measure the cost, which needs the device to itself.
        cost_only: Whether only to add the cost on `hardware` to the recorded entries with `seg` and `deblur`, or
            without both to all. It needs no dataset and no trained weights.
        retime: Whether to measure the cost again.
        plugin: With `cost_only`, the "FILE.py:builder" of each single-file plugin that the cache does not know.
        figures: Whether to draw the sample images of each record, which the report shows.
        hardware: The name or file of a hardware profile.
        precision: "float32", "bfloat16", "float16" or "int8". By default bfloat16 where it is native, else float32.
        cluster: The address of a Dask scheduler, or `slurm:key=value,...`.
        out: The results directory.
        cache: The cache directory.
        dry_run: Whether to list the stages and compute nothing.

    Returns:
        The entry's row of the benchmark table, with the text of its track's table in `attrs["standing"]`. With
        `cost_only`, a row per entry; with `dry_run`, a row per stage.

    Raises:
        RowsFailed: Some conditions failed. It is raised once the others are recorded, and its `table` has those.
        WeedbenchError: An argument is invalid, or a dataset or a reference segmenter is not the benchmark's.
    """
    definition = load_benchmark()
    store = ResultStore.from_path(out)
    cache_directory = get_cache_directory(cache)
    model = resolve_component(SEGMENTATION.kind, seg, cache_directory) if seg else None
    deblurrer = resolve_component(RESTORATION.kind, deblur, cache_directory) if deblur else None
    if cost_only:
        if cluster or dry_run or not cost:
            raise WeedbenchError("--cost-only cannot be combined with --cluster, --dry-run or --no-cost")
        plugins = [plugin] if isinstance(plugin, str) else list(plugin)
        plugins += [config.component.builder for config in (model, deblurrer) if config and _is_single_file(config)]

        from weedbench.experiment.benchmark_cost import EntryProfiler
        from weedbench.hardware import resolve_hardware

        profiler = EntryProfiler(
            benchmark=definition,
            hardware=resolve_hardware(hardware, precision),
            store=store,
            cache_directory=cache_directory,
            plugins=plugins,
            retime=retime,
        )
        return _add_costs(profiler, model, deblurrer)

    if model is None and deblurrer is None:
        raise WeedbenchError(
            "name an entry: --seg NAME for the pipeline track, or --deblur NAME for the deblurring track"
        )
    deblurrer = None if deblurrer is None or deblurrer.component.passthrough else deblurrer
    preprocessor = resolve_component("preprocess", preprocess) if preprocess not in (None, "none") else None
    _validate_entry(model, deblurrer, preprocessor, train, joint)
    data_roots = _select_datasets(definition, data, data_root)

    import pandas as pd

    from weedbench.experiment.benchmark_plan import EntryPlanner
    from weedbench.experiment.cluster import open_cluster
    from weedbench.experiment.executor import Executor
    from weedbench.hardware import resolve_hardware

    planner = EntryPlanner(
        benchmark=definition,
        deblurrer=deblurrer,
        preprocess=preprocessor,
        model=model,
        training_variant=(train or TRAINING_VARIANTS[0]) if model else "sharp",
        joint=joint,
        seeds=[seed] if isinstance(seed, int) else list(seed) or [0],
        measures_cost=cost,
        weights_directory=Path(weights).expanduser() if weights else None,
        cache_directory=cache_directory,
    )
    configs = planner.create_configs(data_roots)
    if dry_run:  # it starts no cluster, so its estimates are for this machine
        from weedbench.experiment.dry_run import estimate_stages_by_dataset

        plan = planner.plan_trials(configs, resolve_hardware(hardware, precision), store, retime)
        return pd.DataFrame(estimate_stages_by_dataset(plan))
    with open_cluster(cluster, hardware, precision) as workers:
        resolved_hardware = workers.resolve_hardware() if workers else resolve_hardware(hardware, precision)
        compute_remotely = workers.compute_stages if workers else None
        executor = Executor(store, compute_remotely, draws_figures=figures, updates_tables=False)
        records = executor.run_plan(planner.plan_trials(configs, resolved_hardware, store, retime))
    table = _update_tables(store)
    entry = table.find_entry_of_run(*(record.run for record in records))
    rows = _create_dataframe(table, [entry] if entry else [])
    if executor.failures:
        raise RowsFailed(executor.format_failures(), rows)
    if entry is None:
        raise WeedbenchError(
            f"the records in {store.directory} do not match version {definition.version} of the benchmark"
        )
    return rows


def _is_single_file(config: ComponentConfig) -> bool:
    return config.source is not None and config.source.is_single_file


def _validate_entry(
    model: ComponentConfig | None,
    deblurrer: ComponentConfig | None,
    preprocessor: ComponentConfig | None,
    train: str | None,
    joint: bool,
) -> None:
    if train is not None and train not in TRAINING_VARIANTS:
        raise create_unknown_name_error("training variant", train, TRAINING_VARIANTS)
    if model is None and (train or preprocessor):
        raise WeedbenchError("--train and --preprocess need --seg, since the reference segmenters are frozen")
    if model and "weights" in model.settings:
        raise WeedbenchError(f"{model}: the pipeline track trains it on each dataset; remove its option weights=")
    if deblurrer is None and (joint or train == "restored"):
        raise WeedbenchError(f"{'--joint' if joint else '--train restored'} needs --deblur NAME")


def _select_datasets(
    definition: Benchmark, data: str | Sequence[str] | None, data_root: DataRoots
) -> dict[str, Path | None]:
    """Return the directory of each dataset to run; None stands for its download."""
    names = [data] if isinstance(data, str) else data or [dataset.name for dataset in definition.datasets]
    if isinstance(data_root, Mapping):
        roots = {definition.get_dataset(name).name: Path(root) for name, root in data_root.items()}
    else:
        roots = {name: Path(data_root, name) for name in names} if data_root else {}
        for name, root in roots.items():
            if not root.expanduser().exists():
                raise WeedbenchError(
                    f"--data-root {data_root} has no subdirectory {name}; to name each dataset's own directory, "
                    f"pass --data-root {name}=DIR"
                )
    return {definition.get_dataset(name).name: roots.get(name) for name in names}


def _add_costs(
    profiler: "EntryProfiler", model: ComponentConfig | None, deblurrer: ComponentConfig | None
) -> "pd.DataFrame":
    from weedbench.results.benchmark_table import build_benchmark_table
    from weedbench.results.entries import REFERENCE_MODEL
    from weedbench.results.rows import NO_COMPONENT
    from weedbench.results.selection import load_records

    store = profiler.store
    entries = list(build_benchmark_table(load_records(store)).entries)
    if model or deblurrer:
        labels = (model.label if model else REFERENCE_MODEL, deblurrer.label if deblurrer else NO_COMPONENT)
        entries = [entry for entry in entries if (entry.model, entry.deblurrer) == labels]
    if not entries:
        raise WeedbenchError(f"{store.directory} has no such benchmark entry; run it without --cost-only first")
    store.check_writable()
    errors = []
    for entry in entries:
        if record := profiler.find_pending_record(entry):
            logger.info("profile %s on %s", entry.pipeline_label, profiler.hardware_spec.name)
            try:
                profiler.add_cost(record)
            except WeedbenchError as error:
                errors.append(f"{entry.pipeline_label}: {error}")
    table = _update_tables(store)
    rows = _create_dataframe(table, [table.find_entry(entry.id) for entry in entries], profiler)
    if errors:
        raise RowsFailed("\n".join(errors), rows)
    return rows


def _update_tables(store: ResultStore) -> "BenchmarkTable":
    from weedbench.results.benchmark_table import build_benchmark_table
    from weedbench.results.leaderboard import update_leaderboard

    update_leaderboard(store)
    return build_benchmark_table(store.read_records())


def _create_dataframe(
    table: "BenchmarkTable", entries: Sequence["Entry"], profiler: "EntryProfiler | None" = None
) -> "pd.DataFrame":
    """Return the rows of `entries`, with the cost that `profiler` measured, or else one that they have."""
    import pandas as pd

    from weedbench.results.benchmark_columns import flatten_entries
    from weedbench.results.benchmark_layout import format_entry_standing, format_terminal_table
    from weedbench.results.rows import format_hardware_profile

    profiles = [format_hardware_profile(profiler.hardware_spec)] if profiler else table.hardware_profiles
    profile = next((name for name in profiles if any(name in entry.costs for entry in entries)), None)
    entry_ids = {entry.id for entry in entries}
    rows = [row for row in flatten_entries(table, profile) if row["entry"] in entry_ids]
    dataframe = pd.DataFrame(rows)
    if entries:
        dataframe.attrs["standing"] = (
            format_terminal_table(table, rows) if profiler else format_entry_standing(table, entries[0])
        )
    return dataframe
