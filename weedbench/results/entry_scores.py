"""The scores of a benchmark entry, with a bootstrap over the source images and the seeds of each dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from weedbench.metrics.base import count_drawn_indices
from weedbench.metrics.confusion import average_defined, compute_class_totals, compute_scores_from_totals
from weedbench.results.identity import get_training_seed
from weedbench.results.schema import Record
from weedbench.results.statistics import compute_percentile_interval
from weedbench.utils.hashing import create_rng

DRAW_COUNT = 2000
MAIN_SCORE = "miou"
CLASS_SCORE_PREFIX = "iou_"

Conditions = Mapping[str, Sequence[str]]  # the condition names of each dataset
ConditionRecords = Mapping[tuple[str, str], Sequence[Record]]  # by dataset and condition, in seed order


@dataclass(frozen=True, eq=False)
class Estimate:
    """A score on the test set, followed by its value in each bootstrap draw."""

    values: NDArray[np.float64] = field(repr=False)

    @property
    def value(self) -> float:
        return float(self.values[0])

    @cached_property
    def interval(self) -> tuple[float, float] | None:
        """The 95% interval; None if the score is undefined in every draw."""
        return compute_percentile_interval(self.values[1:])

    @property
    def is_within_noise(self) -> bool:
        """For a difference, whether its interval contains 0."""
        return self.interval is None or self.interval[0] <= 0 <= self.interval[1]

    def __sub__(self, other: "Estimate") -> "Estimate":
        """The paired difference: all entries share the draws of a dataset's source images."""
        return Estimate(self.values - other.values)


@dataclass(frozen=True)
class EntryScores:
    overall: Estimate | None  # None unless every dataset is complete
    by_dataset: dict[str, Estimate]  # of the datasets that have all their conditions
    by_condition: dict[tuple[str, str], Estimate]


def estimate_scores(
    entry_id: str, records: ConditionRecords, conditions: Conditions, score: str = MAIN_SCORE
) -> EntryScores:
    """Average `score`, which is `miou` or `iou_CLASS`, over the seeds, then the conditions, then the datasets."""
    # One training is tested in all conditions of a dataset, so they share the draws of seeds.
    seed_keys = {dataset: _get_seed_key(entry_id, seed_records) for (dataset, _), seed_records in records.items()}
    by_condition = {}
    for (dataset, condition), seed_records in records.items():
        if isinstance(seed_records[0].scores.get(score), float):
            seed_values = np.column_stack([_resample_record(record, dataset, score) for record in seed_records])
            seed_weights = draw_weights(len(seed_records), "seeds", seed_keys[dataset], dataset)
            by_condition[dataset, condition] = Estimate((seed_values * seed_weights).sum(1) / seed_weights.sum(1))
    by_dataset = {
        dataset: _average_estimates([by_condition[dataset, name] for name in names])
        for dataset, names in conditions.items()
        if all((dataset, name) in by_condition for name in names) and _has_common_seeds(records, dataset, names)
    }
    overall = _average_estimates(list(by_dataset.values())) if len(by_dataset) == len(conditions) else None
    return EntryScores(overall, by_dataset, by_condition)


@lru_cache(maxsize=16)
def draw_weights(unit_count: int, *keys: str) -> NDArray[np.float64]:
    """Return how often each draw contains each unit, after a first row of ones. The draws depend only on the arguments.

    A draw has `unit_count - 1` units. With `unit_count`, it would miss a third of the variance of a mean of three.
    """
    indices = create_rng(*keys).integers(unit_count, size=(DRAW_COUNT, max(unit_count - 1, 1)))
    return np.vstack([np.ones(unit_count), count_drawn_indices(indices, unit_count)])


def _get_seed_key(entry_id: str, seed_records: Sequence[Record]) -> str:
    """Entries with the same trained models share their draws of seeds, so that the models' variance cancels."""
    models = [record.networks["model"] for record in seed_records]
    return " ".join(model.sha256 for model in models) if models[0].training else entry_id


def _resample_record(record: Record, dataset: str, score: str) -> NDArray[np.float64]:
    """Compute the pooled `score` of one run for each row of `draw_weights`."""
    groups, group_indices = np.unique([image["group"] for image in record.images], return_inverse=True)
    confusions = np.array([image["confusion"] for image in record.images])
    group_confusions = np.zeros((len(groups), *confusions.shape[1:]))
    np.add.at(group_confusions, group_indices, confusions)
    totals = draw_weights(len(groups), "images", dataset) @ compute_class_totals(group_confusions)
    class_ious = compute_scores_from_totals(totals)["iou"]
    if score == MAIN_SCORE:
        return average_defined(class_ious, -1)
    return class_ious[:, record.classes.index(score.removeprefix(CLASS_SCORE_PREFIX))]


def _has_common_seeds(records: ConditionRecords, dataset: str, names: Sequence[str]) -> bool:
    return len({tuple(get_training_seed(record) for record in records[dataset, name]) for name in names}) == 1


def _average_estimates(estimates: Sequence[Estimate]) -> Estimate:
    return Estimate(np.mean([estimate.values for estimate in estimates], axis=0))
