"""Contract checks of metrics. They run on small generated images of soil, crop and weed."""

import math
from collections.abc import Iterator
from copy import deepcopy
from functools import cached_property
from typing import Any

import numpy as np

from weedbench.checks.attributes import create_attribute_check, find_misspellings
from weedbench.checks.data_contracts import BUILD_HINT, Check
from weedbench.data.sample import IGNORE, Sample
from weedbench.metrics.base import load_metric
from weedbench.metrics.plugin import DEFAULT_ARGUMENTS, MetricPlugin
from weedbench.plugins.config import ComponentConfig
from weedbench.plugins.protocols import MetricAttributes
from weedbench.results.rows import CostSummary, Row
from weedbench.task_specs import CLASSIFICATION, DETECTION, RESTORATION, SEGMENTATION, TaskSpec
from weedbench.utils.band_names import RGB_BANDS

CLASS_NAMES = DEFAULT_ARGUMENTS["class_names"]
HEIGHT, WIDTH = 48, 80
CROP_BOX = [4, 4, 24, 20]
WEED_BOX = [68, 30, 78, 44]

Pair = tuple[Sample, Any]  # a ground truth and its prediction


def list_metric_checks(config: ComponentConfig) -> Iterator[Check]:
    checker = _MetricChecker(config)
    yield "builds", f"return an object with the members of weedbench.Metric; {BUILD_HINT}", checker.check_build
    yield "column names", "give each column a name of its own", checker.check_column_names
    yield "defined scores", "return a value for each of `columns`", checker.check_defined_scores
    yield (
        "images without plants",
        "return None for an undefined value, or a (numerator, denominator) pair instead of dividing",
        checker.check_empty_images,
    )
    yield "ignored pixels", "exclude the pixels where the true mask is weedbench.IGNORE", checker.check_ignored_pixels
    yield "input unchanged", "modify a copy of the ground truth", checker.check_input_unchanged
    yield "repeatable", "keep no state between images, and draw no random numbers", checker.check_determinism
    yield "direction", "correct `higher_is_better`", checker.check_direction
    yield create_attribute_check(lambda: find_misspellings(checker.metric.instance, MetricAttributes))


def _create_sample(has_plants: bool = True) -> Sample:
    """Create an image with the labels of every task. Its last rows are ignored."""
    boxes = [CROP_BOX, WEED_BOX] if has_plants else []
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    for class_index, (left, top, right, bottom) in enumerate(boxes, 1):
        mask[top:bottom, left:right] = class_index
    mask[-3:] = IGNORE
    image = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, len(RGB_BANDS)), np.uint8)
    return Sample("probe", image, mask=mask, boxes=boxes, labels=[1, 2][: len(boxes)], label=2 * has_plants)


def _create_prediction(task: TaskSpec, sample: Sample, is_correct: bool) -> Any:
    """Create a nearly perfect prediction, or one that swaps crop and weed, or for restoration a mirrored image."""
    labels = np.array([0, 1, 2] if is_correct else [0, 2, 1], np.uint8)
    mask = np.asarray(sample.mask)
    boxes = np.asarray(sample.boxes).tolist()
    predictions = {
        RESTORATION: sample.image ^ 1 if is_correct else sample.image[::-1].copy(),
        SEGMENTATION: labels[np.where(mask == IGNORE, 0, mask)],
        DETECTION: {"boxes": boxes, "scores": [0.9] * len(boxes), "labels": labels[sample.labels].tolist()},
        CLASSIFICATION: int(labels[sample.label]),
    }
    return predictions[task]


def _create_pair(task: TaskSpec, is_correct: bool = True) -> Pair:
    sample = _create_sample()
    return sample, _create_prediction(task, sample, is_correct)


def _are_close(first: Any, second: Any) -> bool:
    return first == second or (None not in (first, second) and math.isclose(first, second, abs_tol=1e-9))


class _MetricChecker:
    """Each check returns a description of the problem, or None. A metric's exception fails the check too."""

    def __init__(self, config: ComponentConfig) -> None:
        self.config = config

    @cached_property
    def metric(self) -> MetricPlugin:
        return MetricPlugin(self.config, DEFAULT_ARGUMENTS | {"gsd_mm": 1.0})

    def check_build(self) -> None:
        self.metric.prepare()

    def check_column_names(self) -> None:
        reserved_columns = {*Row.__struct_fields__, *CostSummary.__struct_fields__, "psnr", "ssim"}
        for task in set(self.metric.tasks) - {RESTORATION}:
            task_metric = load_metric(task)
            statistics = task_metric.compute_statistics(*_create_pair(task), len(CLASS_NAMES))
            reserved_columns |= task_metric.aggregate([statistics], CLASS_NAMES).keys()
        self.metric.validate_columns(reserved_columns)

    def check_defined_scores(self) -> str | None:
        for task in self.metric.tasks:
            scores = self._compute_scores(_create_pair(task), _create_pair(task, is_correct=False))
            if all(score is None for score in scores.values()):
                return f"every column is undefined for {task.name} of images with crop and weed"
        return None

    def check_empty_images(self) -> None:
        for task in self.metric.tasks:
            sample, prediction = _create_pair(task)
            empty_sample = _create_sample(has_plants=False)
            empty_prediction = _create_prediction(task, empty_sample, is_correct=True)
            for pair in ((empty_sample, empty_prediction), (empty_sample, prediction), (sample, empty_prediction)):
                self._compute_scores(pair)

    def check_ignored_pixels(self) -> str | None:
        if SEGMENTATION not in self.metric.tasks:
            return None
        sample, prediction = _create_pair(SEGMENTATION, is_correct=False)
        altered_prediction = np.where(sample.mask == IGNORE, np.uint8(2), prediction)
        column = self._find_difference([(sample, prediction)], [(sample, altered_prediction)])
        return column and f"the prediction at ignored pixels changes {column}"

    def check_input_unchanged(self) -> str | None:
        for task in self.metric.tasks:
            sample, prediction = _create_pair(task)
            original = deepcopy(sample)
            self._compute_scores((sample, prediction))
            for name in ("image", "mask", "boxes", "labels"):
                if not np.array_equal(getattr(sample, name), getattr(original, name)):
                    return f"it modified target.{name}"
        return None

    def check_determinism(self) -> str | None:
        for task in self.metric.tasks:
            pairs = [_create_pair(task), _create_pair(task, is_correct=False)]
            if column := self._find_difference(pairs, pairs[::-1]):
                return f"the same images in another order change {column}"
        return None

    def check_direction(self) -> str | None:
        """Fail only if every column that changes prefers the wrong prediction, since a column may be a trade-off."""
        for task in self.metric.tasks:
            correct, wrong = (self._compute_scores(_create_pair(task, is_correct)) for is_correct in (True, False))
            prefers_wrong = {
                column: (wrong[column] > correct[column]) == higher_is_better
                for column, higher_is_better in self.metric.directions.items()
                if None not in (correct[column], wrong[column]) and not _are_close(correct[column], wrong[column])
            }
            if prefers_wrong and all(prefers_wrong.values()):
                return f"a wrong prediction has a better {', '.join(prefers_wrong)} than a correct one"
        return None

    def _compute_scores(self, *pairs: Pair) -> dict[str, Any]:
        return self.metric.aggregate([self.metric.compute_statistics(*pair) for pair in pairs])

    def _find_difference(self, first: list[Pair], second: list[Pair]) -> str | None:
        """Return a column whose score differs between two sets of images."""
        first_scores = self._compute_scores(*first)
        second_scores = self._compute_scores(*second)
        return next((name for name in first_scores if not _are_close(first_scores[name], second_scores[name])), None)
