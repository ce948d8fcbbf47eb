"""Testing on another dataset than that of the training: the matching of classes, and the check for leaks."""

import logging
import math
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from weedbench.data.class_roles import infer_role
from weedbench.data.classes import match_class_names
from weedbench.data.dataset import Dataset
from weedbench.data.duplicates import find_duplicates
from weedbench.data.sample import Deferred, Pixels, Sample
from weedbench.data.splits import SPLITS
from weedbench.errors import WeedbenchError, create_unknown_name_error, truncate_list
from weedbench.plugins.config import ComponentConfig
from weedbench.task_specs import TaskSpec
from weedbench.utils.hashing import hash_values

logger = logging.getLogger(__name__)

GSD_TOLERANCE = 0.05  # relative


@dataclass(frozen=True, kw_only=True)
class Transfer:
    training_config: ComponentConfig
    training_dataset: Dataset
    test_dataset: Dataset  # with `class_map` applied
    class_map: Mapping[str, str]  # the new name of some classes of either dataset

    @cached_property
    def class_indices(self) -> list[int | None]:
        """The test dataset's index of each class of the training dataset; None where there is no match."""
        names = [self.class_map.get(name, name) for name in self.training_dataset.classes]
        return match_class_names(names, self.test_dataset.classes, self.test_dataset.get_class_roles())

    def map_class_indices(self, training_indices: Sequence[int]) -> list[int]:
        """Return the test dataset's index of each class, or raise if one has no match."""
        indices = [self.class_indices[index] for index in training_indices]
        if None in indices:  # user-supplied weights may have a class that `check_classes` omits
            raise self._create_class_error(training_indices, range(len(self.test_dataset.classes)))
        return [index for index in indices if index is not None]

    def check_classes(self, task: TaskSpec) -> None:
        """Raise unless each class that `task` predicts or scores has a match in the other dataset."""
        training_indices, test_indices = (
            range(dataset.first_box_class if task.excludes_background else 0, len(dataset.classes))
            for dataset in (self.training_dataset, self.test_dataset)
        )
        if {self.class_indices[index] for index in training_indices} != set(test_indices):
            raise self._create_class_error(training_indices, test_indices)

    def check_bit_depths(self, test_config: ComponentConfig) -> None:
        """Raise if a detected bit depth differs from the other dataset's, as it can for darker images of one camera."""
        training, test = self.training_dataset, self.test_dataset
        if None in (training.bit_depth, test.bit_depth) or training.bit_depth == test.bit_depth:
            return
        undeclared_names = [
            repr(dataset.name)
            for dataset, config in [(training, self.training_config), (test, test_config)]
            if dataset.is_bit_depth_detected and config.component.reads_paths  # only these have the setting
        ]
        if undeclared_names:
            raise WeedbenchError(
                f"--test-data: the 16-bit files of {training.name!r} use {training.bit_depth} bits and those of "
                f"{test.name!r} {test.bit_depth}, so they would be scaled differently. Set bit_depth for "
                f"{' and '.join(undeclared_names)}; images of one camera need the same value"
            )

    def log_scale_mismatch(self) -> None:
        training_mm, test_mm = self.training_dataset.gsd_mm, self.test_dataset.gsd_mm
        if training_mm and test_mm and not math.isclose(training_mm, test_mm, rel_tol=GSD_TOLERANCE):
            logger.warning(
                "--test-data: %s has %.3g mm per pixel and the training images %.3g; unlike predict, run does not "
                "resample them",
                self.test_dataset.name,
                test_mm,
                training_mm,
            )

    def check_leaks(self) -> None:
        """Raise if a test image duplicates a training or validation image, as `data check` defines duplicates."""
        samples = []
        metadata = {}
        for split in SPLITS:
            dataset = self.test_dataset if split == "test" else self.training_dataset
            for sample in dataset.get_splits()[split]:
                samples.append(Sample(f"{split}/{sample.id}", sample.image_source))
                metadata[samples[-1].id] = dataset.scan().metadata[sample.id]
        leaks = {
            second.removeprefix("test/"): first.partition("/")[2]
            for first, second in find_duplicates(samples, metadata)  # each pair is in the order of `samples`
            if second.startswith("test/") and not first.startswith("test/")
        }
        if leaks:
            pairs = truncate_list([f"{test_id} = {training_id}" for test_id, training_id in sorted(leaks.items())], 4)
            raise WeedbenchError(
                f"leak: {len(leaks)} test images of {self.test_dataset.name!r} are training or validation images of "
                f"{self.training_dataset.name!r} ({pairs}); remove them from one dataset"
            )

    def _create_class_error(self, training_indices: Sequence[int], test_indices: Sequence[int]) -> WeedbenchError:
        training, test = self.training_dataset, self.test_dataset
        matches = {index: self.class_indices[index] for index in training_indices}
        unmatched_training = [index for index, match in matches.items() if match not in test_indices]
        unmatched_test = [index for index in test_indices if index not in matches.values()]
        causes = [
            f"{[dataset.classes[index] for index in indices]} of {dataset.name!r} match none of {other.classes}"
            for dataset, other, indices in [(training, test, unmatched_training), (test, training, unmatched_test)]
            if indices
        ]
        return WeedbenchError(
            f"--test-data: the classes {', and '.join(causes)}. Rename or merge classes with --class-map OLD=NEW,..."
        )


def apply_class_map(dataset: Dataset, class_map: Mapping[str, str], training_classes: Sequence[str]) -> None:
    """Rename the classes of `dataset`, which is not scanned yet, and merge those that get the same name."""
    for name in class_map:
        if name not in (*dataset.classes, *training_classes):
            error = create_unknown_name_error("class", name, {*dataset.classes, *training_classes})
            raise WeedbenchError(f"--class-map: {error}")
    names = [class_map.get(name, name) for name in dataset.classes]
    if names == dataset.classes:
        return
    roles = dict(zip(dataset.classes, dataset.get_class_roles(), strict=True))
    dataset.class_roles = {}
    for name in names:
        merged_roles = {role for old, role in roles.items() if class_map.get(old, old) == name}
        common_role = merged_roles.pop() if len(merged_roles) == 1 else "crop"
        dataset.class_roles[name] = roles.get(name) or infer_role(name) or common_role
    dataset.classes = list(dict.fromkeys(names))
    if len(dataset.classes) < len(names):
        indices = [dataset.classes.index(name) for name in names]
        dataset.entries = [_relabel_sample(sample, indices) for sample in dataset.entries]
        if cache := dataset.scan_cache:
            dataset.scan_cache = replace(cache, path=cache.path.with_stem(hash_values(cache.path.stem, indices)[:32]))


def _relabel_sample(sample: Sample, indices: list[int]) -> Sample:
    """Replace each class index. An invalid one is kept, so that the scan reports it."""

    def map_label(label: int) -> int:
        return indices[label] if 0 <= label < len(indices) else label

    sample = copy(sample)
    if sample.mask_source is not None:
        sample.mask_source = Deferred(_read_relabeled_mask, sample.mask_source, indices)
    if sample.labels is not None:
        sample.labels = np.fromiter(map(map_label, sample.labels), np.int64)
    if sample.crowd_labels is not None:
        sample.crowd_labels = np.fromiter(map(map_label, sample.crowd_labels), np.int64)
    if sample.label is not None:
        sample.label = map_label(sample.label)
    if sample.twin is not None:
        sample.twin = _relabel_sample(sample.twin, indices)
    return sample


def _read_relabeled_mask(source: Pixels | Deferred, indices: list[int]) -> Pixels:
    table = np.array([*indices, *range(len(indices), 256)], np.uint8)
    return table[source() if isinstance(source, Deferred) else source]
