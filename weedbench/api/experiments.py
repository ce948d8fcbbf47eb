"""Running benchmarks, and scoring other programs' predictions."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from weedbench.api.shorthands import split_extra_arguments
from weedbench.cache.store import get_cache_directory
from weedbench.data.loading import load_dataset, resolve_dataset
from weedbench.errors import RowsFailed
from weedbench.experiment.config import expand_sweep, read_experiment_configs

if TYPE_CHECKING:
    import pandas as pd

Names = str | Sequence[str] | None


def run(
    *,
    deblur: Names = None,
    seg: Names = None,
    det: Names = None,
    cls: Names = None,
    data: str | Path | Sequence[str | Path] | None = None,
    data_root: str | Path | None = None,
    folds: int | None = None,
    test_data: str | Path | Sequence[str | Path] | None = None,
    test_data_root: str | Path | None = None,
    class_map: str | Mapping[str, str] | None = None,
    blur: Names = None,
    scheme: Names = None,
    preprocess: Names = None,
    budget: str | None = None,
    steps: int | None = None,
    seed: int | Sequence[int] | None = None,
    select: bool = False,
    joint: bool = False,
    metric: Names = None,
    lpips: bool = False,
    suite: str | Path | None = None,
    hardware: str | Path = "auto",
    precision: str = "auto",
    cluster: str | None = None,
    out: str | Path = "leaderboards",
    save_predictions: str | Path | None = None,
    tensorboard: str | Path | None = None,
    cache: str | Path | None = None,
    retime: bool = False,
    dry_run: bool = False,
    **shorthands: Any,
) -> "pd.DataFrame":
    """Train, restore, predict, score and profile, and record the results. A list sweeps its argument.

    Args:
        deblur: The deblurrer. Any component is written `NAME`, `NAME:key=value,...` or `FILE.py:builder`.
        seg: The segmenter. Without a model, only image quality is scored.
        det: The detector.
        cls: The classifier.
        data: A dataset's name, directory or TOML file. By default, a small synthetic dataset.
        data_root: The directory of a named dataset.
        folds: The number of folds of a cross-validation, which tests every image of `data` once and gives one row.
        test_data: A dataset whose test split is scored in place of that of `data`. Classes match by name.
        test_data_root: The directory of a named `test_data`.
        class_map: With `test_data`, the new name of some classes of either dataset. Classes with one name are merged.
        blur: The blur. By default, camera shake.
        scheme: The image variants for training and testing. By default, every default scheme that applies.
        preprocess: A preprocessor, applied before the model.
        budget: "quick" (the default), "standard", "long" or "paper".
        steps: A step count that overrides the budget's.
        seed: The training seed. The default is 0.
        select: Whether to test only the model with the best validation score.
        joint: Whether to train the deblurrer and the model together.
        metric: Further metrics. Each row gets the columns of all of them.
        lpips: Short for the metric "lpips".
        suite: The name or file of a suite. The other arguments override its settings.
        hardware: The name or file of a hardware profile.
        precision: "float32", "bfloat16", "float16" or "int8". By default bfloat16 where it is native, else float32.
        cluster: The address of a Dask scheduler, or `slurm:key=value,...`.
        out: The results directory.
        save_predictions: A directory for the scored images and predictions, with a subdirectory per run id.
        tensorboard: A directory in which to log the curves and sample images of each training.
        cache: The cache directory.
        retime: Whether to measure the cost again, also of rows that are recorded already.
        dry_run: Whether to list the stages and compute nothing.
        **shorthands: `NAME=True` adds the preprocessor NAME.

    Returns:
        A row per result or, with `dry_run`, per stage.

    Raises:
        RowsFailed: Some rows failed. It is raised once the others are recorded, and its `table` holds those.
        WeedbenchError: An argument or the dataset is invalid.
    """
    other_models, preprocessors = split_extra_arguments(shorthands)
    if preprocessors:
        preprocess = [*([preprocess] if isinstance(preprocess, str) else preprocess or []), *preprocessors]
    flags = {
        "deblur": deblur,
        "seg": seg,
        "det": det,
        "cls": cls,
        **other_models,
        "data": data,
        "data_root": data_root,
        "folds": folds,
        "test_data": test_data,
        "test_data_root": test_data_root,
        "class_map": class_map,
        "blur": blur,
        "scheme": scheme,
        "preprocess": preprocess,
        "budget": budget,
        "steps": steps,
        "seed": seed,
        "select": select,
        "joint": joint,
        "metric": metric,
        "lpips": lpips,
    }
    cache_directory = get_cache_directory(cache)
    configs = read_experiment_configs(suite, flags, cache_directory)

    import pandas as pd

    from weedbench.experiment.cluster import open_cluster
    from weedbench.experiment.executor import Executor
    from weedbench.experiment.planner import plan_trials
    from weedbench.hardware import resolve_hardware
    from weedbench.results.membership import is_as_captured
    from weedbench.results.metric_columns import get_metric_columns
    from weedbench.results.psnr import recompute_psnr
    from weedbench.results.rows import build_row
    from weedbench.results.store import ResultStore

    store = ResultStore.from_path(out)
    plan_run = partial(
        plan_trials,
        configs,
        cache_directory=cache_directory,
        store=store,
        tensorboard_directory=Path(tensorboard).expanduser().resolve() if tensorboard else None,
        predictions_directory=Path(save_predictions).expanduser().resolve() if save_predictions else None,
    )
    if dry_run:  # it starts no cluster, so its estimates are for this machine
        from weedbench.experiment.dry_run import estimate_stages

        return pd.DataFrame(estimate_stages(plan_run(resolve_hardware(hardware, precision))))
    with open_cluster(cluster, hardware, precision) as workers:
        resolved_hardware = workers.resolve_hardware() if workers else resolve_hardware(hardware, precision)
        executor = Executor(store, workers.compute_stages if workers else None)
        records = executor.run_plan(plan_run(resolved_hardware, retime=retime))
    table = pd.DataFrame([build_row(record).to_columns() for record in recompute_psnr(records)])
    table.attrs["metric_columns"] = list(get_metric_columns(records))
    table.attrs["as_captured_datasets"] = [record.spec.dataset for record in records if is_as_captured(record)]
    if executor.failures:
        raise RowsFailed(executor.format_failures(), table)
    return table


def score(
    *,
    data: str | Path,
    predictions: str | Path,
    data_root: str | Path | None = None,
    task: str | None = None,
    split: str | None = None,
    rule: str = "weedbench",
    encoding: str | None = None,
    metric: Names = None,
    lpips: bool = False,
    records: str | Path = "leaderboards",
    cache: str | Path | None = None,
) -> "pd.DataFrame":
    """Score another program's masks, boxes or restored images.

    Args:
        data: The dataset that holds the ground truth.
        predictions: The directory or file of predictions.
        data_root: The directory of a named dataset.
        task: "masks", "boxes" or "restored". By default it is inferred from the files.
        split: "train", "val", "test" or "all". By default, the dataset's own held-out split, else all.
        rule: "weedbench", or the name of a paper's rule for averaging over masks.
        encoding: How predictions number the classes, if several ways fit. For masks, the dataset's "labels" or class
            "indices"; for boxes, "labels", "from-0" or "from-1".
        metric: Further metrics, which add their columns.
        lpips: Short for the metric "lpips", if the predictions are restored images.
        records: The results directory, whose stored splits apply where the split is drawn.
        cache: The cache directory.

    Returns:
        One row of scores.

    Raises:
        WeedbenchError: A prediction is missing, ambiguous or invalid.
    """
    import pandas as pd

    from weedbench.evaluation.scoring import score_predictions
    from weedbench.experiment.stored_splits import pin_stored_splits
    from weedbench.results.store import ResultStore

    dataset = load_dataset(resolve_dataset(data, data_root), get_cache_directory(cache))
    pin_stored_splits(dataset, ResultStore.from_path(records))
    metrics = [text for item in ([metric] if isinstance(metric, str) else metric or []) for text in expand_sweep(item)]
    row = score_predictions(dataset, Path(predictions).expanduser(), task, split, rule, encoding, lpips, metrics)
    return pd.DataFrame([row])
