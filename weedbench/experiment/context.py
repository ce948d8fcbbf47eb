"""A dataset with the conditions that the stages of a trial share."""

import uuid
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from weedbench.cache.store import CacheEntry
from weedbench.data.blur import Blur
from weedbench.data.dataset import Dataset
from weedbench.data.sample import Sample
from weedbench.experiment.transfer import Transfer
from weedbench.hardware import Hardware
from weedbench.plugins.config import ComponentConfig
from weedbench.results.store import ResultStore
from weedbench.results.weights import WeightStore
from weedbench.training.budget import Budget


@dataclass
class StageOutcomes:
    """The known state of stages, by id. All contexts of a run share it, so that no stage is attempted twice."""

    entries: dict[str, CacheEntry] = field(default_factory=dict)
    errors: dict[str, Exception] = field(default_factory=dict)
    validated: set[str] = field(default_factory=set)

    def __reduce__(self) -> tuple[Any, ...]:
        return StageOutcomes, ()  # a cluster worker reads the cache itself


@dataclass(frozen=True)
class Fold:
    number: int  # from 1
    splits: dict[str, list[Sample]]


@dataclass(kw_only=True)
class ExperimentContext:
    dataset_config: ComponentConfig
    dataset: Dataset
    blur: ComponentConfig
    budget: Budget
    seed: int
    hardware: Hardware
    cache_directory: Path
    store: ResultStore
    fold: Fold | None = None  # replaces the splits of `dataset`
    transfer: Transfer | None = None  # set if the networks train on another dataset
    retime: bool = False  # whether to discard latencies that an earlier invocation measured
    tensorboard_directory: Path | None = None  # absolute, and part of no id
    predictions_directory: Path | None = None  # likewise
    invocation_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    outcomes: StageOutcomes = field(default_factory=StageOutcomes)

    @property
    def weight_store(self) -> WeightStore:
        return WeightStore(self.store.weights_directory)

    @cached_property
    def splits(self) -> dict[str, list[Sample]]:
        return self.fold.splits if self.fold else self.dataset.get_splits()

    @property
    def split_ids(self) -> dict[str, list[str]]:
        return {name: [sample.id for sample in samples] for name, samples in self.splits.items()}

    @cached_property
    def blur_function(self) -> Blur:
        return self.blur.build()

    @property
    def uses_paired_images(self) -> bool:
        return bool(getattr(self.blur_function, "uses_paired_images", False))

    def hash_split(self, split: str, *fields: str) -> str:
        """Hash the ids of a split's samples with the given fields: "image", "labels" or "twin"."""
        return self.dataset.scan().hash_samples(self.splits[split], *fields)

    def get_image_size(self, *splits: str) -> tuple[int, int]:
        """Return the typical height and width in the first of `splits` that has images."""
        return self.dataset.scan().get_median_size(next(self.splits[name] for name in splits if self.splits[name]))
