"""Loading and checking of the datasets of a run, each once."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from weedbench.data.band_selection import select_bands
from weedbench.data.dataset import Dataset, raise_fatal_problems
from weedbench.data.loading import load_dataset
from weedbench.errors import truncate_list
from weedbench.experiment.stored_splits import pin_stored_splits
from weedbench.experiment.transfer import Transfer, apply_class_map
from weedbench.plugins.config import ComponentConfig
from weedbench.results.schema import Split
from weedbench.results.store import ResultStore

logger = logging.getLogger(__name__)


@dataclass
class DatasetLoader:
    cache_directory: Path
    store: ResultStore
    splits: Mapping[str, Split | None] = field(default_factory=dict)  # by the repr of a config; they override `store`
    _datasets: dict[object, Dataset] = field(default_factory=dict)
    _transfers: dict[object, Transfer] = field(default_factory=dict)

    def load_dataset(self, config: ComponentConfig, pins_splits: bool = True) -> Dataset:
        key = repr(config), pins_splits
        if key not in self._datasets:
            dataset = load_dataset(config, self.cache_directory)
            if pins_splits:
                self._pin_splits(dataset, config)
            _report_problems(dataset)
            self._datasets[key] = dataset
        return self._datasets[key]

    def load_transfer(
        self, training_config: ComponentConfig, test_config: ComponentConfig, class_map: Mapping[str, str]
    ) -> Transfer | None:
        """Load both datasets, and raise if they leak. Return None if the test dataset is the training dataset."""
        if test_config == training_config and not class_map:
            return None
        key = repr(training_config), repr(test_config), repr(class_map)
        if key not in self._transfers:
            training_dataset = self.load_dataset(training_config)
            dataset = load_dataset(test_config, self.cache_directory)
            select_bands(dataset, training_dataset.bands)
            apply_class_map(dataset, class_map, training_dataset.classes)
            self._pin_splits(dataset, test_config)
            _report_problems(dataset)
            transfer = Transfer(
                training_config=training_config,
                training_dataset=training_dataset,
                test_dataset=dataset,
                class_map=class_map,
            )
            transfer.check_bit_depths(test_config)
            transfer.check_leaks()
            transfer.log_scale_mismatch()
            self._transfers[key] = transfer
        return self._transfers[key]

    def _pin_splits(self, dataset: Dataset, config: ComponentConfig) -> None:
        if split := self.splits.get(repr(config)):
            dataset.pin_splits({sample_id: name for name, ids in split.items() for sample_id in ids})
        else:
            pin_stored_splits(dataset, self.store)


def _report_problems(dataset: Dataset) -> None:
    problems = dataset.get_all_problems()
    raise_fatal_problems(dataset.name, problems)
    if problems:
        logger.warning("Notes on %s:\n  %s", dataset.name, truncate_list(list(map(str, problems)), 3, "\n  "))
