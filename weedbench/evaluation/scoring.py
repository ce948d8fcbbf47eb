"""One row of scores for a directory of predictions."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from weedbench.data.dataset import Dataset, raise_fatal_problems
from weedbench.data.file_discovery import IMAGE_SUFFIXES, PREDICT_STATE_DIRECTORY
from weedbench.data.images import open_image, read_16_bit_maximum
from weedbench.data.masks import read_mask_runs
from weedbench.data.sample import Sample
from weedbench.data.tiff_bands import read_tiff_layout
from weedbench.errors import InvalidFileError, WeedbenchError, create_unknown_name_error
from weedbench.evaluation.boxes import compute_box_statistics, is_box_table
from weedbench.evaluation.images import compute_mask_statistics, compute_restored_statistics
from weedbench.evaluation.inputs import ScoringInputs
from weedbench.evaluation.matching import list_prediction_files
from weedbench.metrics.base import Scores, Statistics, load_metric
from weedbench.metrics.paper_rules import PAPER_RULES
from weedbench.metrics.plugin import MetricPlugin
from weedbench.metrics.result import format_column_suffix
from weedbench.plugins.config import ComponentConfig
from weedbench.plugins.metric_configs import resolve_metrics
from weedbench.results.scores import replace_nonfinite
from weedbench.task_specs import DETECTION, RESTORATION, SEGMENTATION, TaskSpec

DEFAULT_RULE = "weedbench"
MAX_MASK_VALUES = 32  # an image with more distinct values is assumed not to be a mask


@dataclass(frozen=True)
class PredictionFormat:
    """One value of `score --task`."""

    task: TaskSpec  # whose metric scores the predictions
    suffixes: Collection[str]
    compute_statistics: Callable[[ScoringInputs], list[Statistics]]
    paper_rules: Collection[str] = ()  # the values of --rule that apply, besides the default

    def select_files(self, files: Sequence[Path]) -> list[Path]:
        files = [file for file in files if file.suffix.lower() in self.suffixes]
        return [file for file in files if file.suffix.lower() != ".csv" or is_box_table(file)]


PREDICTION_FORMATS = {
    "masks": PredictionFormat(SEGMENTATION, IMAGE_SUFFIXES, compute_mask_statistics, PAPER_RULES),
    "boxes": PredictionFormat(DETECTION, (".txt", ".json", ".csv"), compute_box_statistics),
    "restored": PredictionFormat(RESTORATION, IMAGE_SUFFIXES, compute_restored_statistics),
}


def score_predictions(
    dataset: Dataset,
    directory: Path,
    task: str | None,
    split: str | None,
    rule: str,
    encoding: str | None,
    lpips: bool,
    metrics: Sequence[str] = (),
) -> Scores:
    """Score the predictions in `directory`, which may also be one file. `task` names a prediction format."""
    if task is not None and task not in PREDICTION_FORMATS:
        raise create_unknown_name_error("task", task, PREDICTION_FORMATS)
    if rule != DEFAULT_RULE and rule not in PAPER_RULES:
        raise create_unknown_name_error("rule", rule, (DEFAULT_RULE, *PAPER_RULES))
    split, samples = _select_samples(dataset, split)
    if (directory / PREDICT_STATE_DIRECTORY).is_dir():  # `predict` names its subdirectories after the formats
        task = task or next((name for name in PREDICTION_FORMATS if (directory / name).is_dir()), None)
        directory = directory / (task or "")
    files = list_prediction_files(directory)
    format_name = task or _infer_format(samples[0], files, directory)
    prediction_format = PREDICTION_FORMATS[format_name]
    if rule != DEFAULT_RULE and rule not in prediction_format.paper_rules:
        raise WeedbenchError(f"the rule {rule!r} averages the scores of masks, not of {format_name}")

    metric = load_metric(prediction_format.task)
    configs = resolve_metrics(metrics, lpips and prediction_format.task == RESTORATION)
    plugins = [_build_plugin(config, dataset, prediction_format.task) for config in configs]

    def compute_statistics(sample: Sample, prediction: Any) -> Statistics:
        statistics = metric.compute_statistics(sample, prediction, len(dataset.classes))
        return statistics | {"plugins": [plugin.compute_statistics(sample, prediction) for plugin in plugins]}

    files = prediction_format.select_files(files)
    inputs = ScoringInputs(dataset, samples, directory, files, encoding, compute_statistics)
    statistics = prediction_format.compute_statistics(inputs)
    scores = metric.aggregate(statistics, dataset.classes)
    if rule != DEFAULT_RULE:
        confusions = np.array([image["confusion"] for image in statistics])
        scores = {**PAPER_RULES[rule](confusions), "confusion": scores["confusion"]}
    description = {
        "dataset": dataset.name,
        "split": split,
        "task": format_name,
        "rule": rule,
        "test_images": len(samples),
        "classes": ", ".join(dataset.classes),
    }
    row = replace_nonfinite(description | scores)
    return row | _aggregate_plugins(plugins, [image["plugins"] for image in statistics], row.keys())


def _build_plugin(config: ComponentConfig, dataset: Dataset, task: TaskSpec) -> MetricPlugin:
    plugin = MetricPlugin.from_dataset(config, dataset)
    if task not in plugin.tasks:
        raise plugin.create_task_error([task])
    plugin.prepare()
    return plugin


def _aggregate_plugins(
    plugins: Sequence[MetricPlugin], statistics: Sequence[Sequence[Statistics]], row_columns: Collection[str]
) -> Scores:
    """Aggregate `statistics`, as images x plugins. Plugins that have a column in common append their labels."""
    scores: Scores = {}
    for index, plugin in enumerate(plugins):
        plugin.validate_columns(row_columns)
        other_columns = {column for other in plugins if other is not plugin for column in other.directions}
        is_unique = other_columns.isdisjoint(plugin.directions)
        keeps_names = is_unique or (":" not in plugin.config.label and scores.keys().isdisjoint(plugin.directions))
        suffix = "" if keeps_names else format_column_suffix(plugin.config.label)
        plugin_scores = plugin.aggregate([image[index] for image in statistics])
        scores |= {column + suffix: score for column, score in plugin_scores.items()}
    return scores


def _select_samples(dataset: Dataset, split: str | None) -> tuple[str, list[Sample]]:
    """Return the split's name and samples: by default the dataset's own held-out split, or else all samples."""
    raise_fatal_problems(dataset.name, dataset.problems)
    predefined_splits = {sample.split for sample in dataset.entries}
    split = split or next((name for name in ("test", "val") if name in predefined_splits), "all")
    if split == "all" or split in predefined_splits:
        samples = [sample for sample in dataset.entries if split in ("all", sample.split)]
    else:
        samples = dataset.samples(split)
    if not samples:
        raise WeedbenchError(f"the dataset {dataset.name!r} has no samples in the split {split!r}")
    return split, samples


def _infer_format(sample: Sample, files: Sequence[Path], directory: Path) -> str:
    """Infer the prediction format from the files and from the labels that `sample` has."""
    if sample.boxes is not None and PREDICTION_FORMATS["boxes"].select_files(files):
        return "boxes"
    image_files = PREDICTION_FORMATS["masks"].select_files(files)
    if not image_files:
        raise InvalidFileError(directory, "contains no predictions for this dataset: no images or usable box files")
    if sample.mask_source is None or _is_too_deep_for_mask(image_files[0]):
        return "restored"
    distinct_values = read_mask_runs(image_files[0], as_colors=True).values
    return "masks" if len(distinct_values) <= MAX_MASK_VALUES else "restored"


def _is_too_deep_for_mask(path: Path) -> bool:
    """Return whether a file is a stack of bands, or has 16-bit colors."""
    if (layout := read_tiff_layout(path)) and layout.is_stack:
        return True
    if read_16_bit_maximum(path) is None:
        return False
    with open_image(path) as image:
        return image.mode in ("RGB", "RGBA")
