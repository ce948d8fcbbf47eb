"""Repeating a recorded run."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from weedbench.api.results import DEFAULT_RECORDS
from weedbench.cache.store import get_cache_directory
from weedbench.errors import WeedbenchError
from weedbench.results.differences import compare_scores, list_differences
from weedbench.results.selection import find_records, load_records
from weedbench.results.store import ResultStore
from weedbench.results.weights import WeightStore

if TYPE_CHECKING:
    import pandas as pd


def reproduce(
    run: str,
    *,
    records: str | Path = DEFAULT_RECORDS,
    data: str | Path | None = None,
    test_data: str | Path | None = None,
    plugin: str | Sequence[str] = (),
    tolerance: float = 1e-6,
    hardware: str | Path | None = None,
    precision: str | None = None,
    cluster: str | None = None,
    cache: str | Path | None = None,
    dry_run: bool = False,
) -> "pd.DataFrame":
    """Train and score a recorded run again, with no cached stage or saved weights, and compare the scores.

    Args:
        run: The id of a run, or of a pipeline with all its seeds. A unique prefix is sufficient.
        records: The result directory. It is not modified.
        data: The training dataset's directory or TOML file, unless the run used `cache` and the dataset has not moved.
        test_data: The same for the test dataset of a run with `test_data`.
        plugin: The "FILE.py:builder" of each single-file plugin, unless the run used `cache` and the file is unchanged.
        tolerance: The largest absolute difference at which a score agrees.
        hardware: A hardware profile's name or file. By default, the recorded device, runtime and thread count.
        precision: "float32", "bfloat16", "float16" or "int8". By default the recorded one, or that of `hardware`.
        cluster: The address of a Dask scheduler, or `slurm:key=value,...`.
        cache: The cache directory, which supplies downloads and the paths that earlier runs used.
        dry_run: Whether to list the stages and compute nothing.

    Returns:
        A row for each `run` and `score`, with its `recorded` and `reproduced` value, their `difference`, and whether
        it `agrees`. `differences` has a line for each condition of the run that has changed. With `dry_run`, a row
        per stage.

    Raises:
        WeedbenchError: The run, its dataset, a file or a component's code cannot be found, or a stage failed.
    """
    if not tolerance >= 0:
        raise WeedbenchError(f"tolerance must be at least 0, not {tolerance}")
    store = ResultStore.from_path(records)
    cache_directory = get_cache_directory(cache)
    selected_records = find_records(load_records(store), run)

    import pandas as pd

    from weedbench.experiment.datasets import DatasetLoader
    from weedbench.experiment.recorded_components import RecordResolver
    from weedbench.experiment.reproduction import Reproduction, build_config, read_recorded_splits

    rows = []
    for selected in selected_records:
        # Read alone, a record's PSNR and column names do not depend on the other records.
        record = store.read_record(store.get_record_path(selected.spec.dataset, selected.run))
        plugins = [plugin] if isinstance(plugin, str) else plugin
        resolver = RecordResolver(record, WeightStore(store.weights_directory), cache_directory, plugins)
        config = build_config(resolver, data, test_data)
        datasets = DatasetLoader(cache_directory, store, read_recorded_splits(record, config, store))
        reproduction = Reproduction(
            record=record, config=config, datasets=datasets, profile=hardware, precision=precision
        )
        if dry_run:
            rows += reproduction.estimate_stages()
            continue
        reproduced = reproduction.compute_record(cluster)
        differences = "\n".join(list_differences(record, reproduced))
        scores = compare_scores(record, reproduced, tolerance)
        rows += [{"run": record.run, **score, "differences": differences} for score in scores]
    return pd.DataFrame(rows)
