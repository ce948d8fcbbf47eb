"""The metric contract: statistics of each image, and the scores that follow from them."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from weedbench.data.sample import Sample
from weedbench.task_specs import TaskSpec

Statistics = dict[str, Any]
"""The JSON values that a metric keeps of one image."""

Scores = dict[str, Any]
"""Scores by column name. NaN marks an undefined score."""


@dataclass(frozen=True)
class Resamples:
    """Bootstrap draws of whole groups of images."""

    image_groups: NDArray[np.int64]  # the group index of each image
    drawn_groups: NDArray[np.int64]  # draws x groups: the group indices of each draw

    @cached_property
    def weights(self) -> NDArray[np.float64]:
        """How often each draw contains each image, as draws x images."""
        return count_drawn_indices(self.drawn_groups, self.drawn_groups.shape[1])[:, self.image_groups]


def count_drawn_indices(draws: NDArray[np.int64], index_count: int) -> NDArray[np.float64]:
    """Count how often each row of `draws` contains each index below `index_count`."""
    offsets = np.arange(len(draws))[:, None] * index_count
    counts = np.bincount((draws + offsets).ravel(), minlength=len(draws) * index_count)
    return counts.reshape(len(draws), index_count).astype(np.float64)


class Metric(ABC):
    """Aggregation must not import torch, since leaderboards and comparisons use it."""

    statistics_type: ClassVar[Any] = dict  # a TypedDict, against which stored statistics are validated
    bootstrap_draws: ClassVar[int] = 1000

    @abstractmethod
    def compute_statistics(self, target: Sample, prediction: Any, class_count: int) -> Statistics:
        """Compare the prediction for one image with its ground truth."""

    @abstractmethod
    def aggregate(self, statistics: Sequence[Statistics], classes: Sequence[str]) -> Scores:
        """Compute the scores of a set of images."""

    def compute_resampled_score(
        self, statistics: Sequence[Statistics], classes: Sequence[str], score: str, resamples: Resamples
    ) -> NDArray[np.float64]:
        """Compute `score` for each draw. A metric that is a function of sums overrides this to use the weights."""
        groups: dict[int, list[Statistics]] = {}
        for group_index, image in zip(resamples.image_groups.tolist(), statistics, strict=True):
            groups.setdefault(group_index, []).append(image)
        draws = ([image for index in draw for image in groups[index]] for draw in resamples.drawn_groups)
        return np.array([self.aggregate(images, classes).get(score, np.nan) for images in draws])


def load_metric(task: TaskSpec) -> Metric:
    """Import and instantiate the metric of `task`."""
    return pkgutil.resolve_name(task.metric)()
