"""What the reader of a prediction format receives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from weedbench.data.dataset import Dataset
from weedbench.data.sample import Sample
from weedbench.metrics.base import Statistics


@dataclass(frozen=True)
class ScoringInputs:
    dataset: Dataset
    samples: Sequence[Sample]  # the samples to score
    path: Path  # the value of --predictions
    files: Sequence[Path]  # the files below `path` that have the format's suffixes
    encoding: str | None  # the value of --encoding
    compute_statistics: Callable[[Sample, Any], Statistics]  # of one sample and its prediction
