"""The splits of a cross-validation. They pool all samples, whatever their predefined or stored split."""

from collections.abc import Sequence

from weedbench.data.dataset import Dataset
from weedbench.data.sample import Sample
from weedbench.data.splits import VALIDATION_FRACTION, Unit, compute_unit_keys, merge_groups
from weedbench.errors import WeedbenchError
from weedbench.utils.hashing import hash_values


def split_folds(dataset: Dataset, fold_count: int) -> list[dict[str, list[Sample]]]:
    """Return the train, val and test samples of each fold, sorted by id. The test splits partition the dataset."""
    scan = dataset.scan()
    units = merge_groups(dataset.entries, scan.duplicates)
    if len(units) < fold_count:
        raise WeedbenchError(
            f"--folds {fold_count} needs at least {fold_count} images or groups of images, "
            f"but the dataset {dataset.name!r} has {len(units)}"
        )
    keys = compute_unit_keys(units, scan)
    unit_classes = [sorted({i for sample in unit for i in scan.metadata[sample.id].class_indices}) for unit in units]

    def partition_units(indices: Sequence[int], part_count: int, label: str) -> list[list[int]]:
        """Add each unit to the smallest part. Units with equal classes are consecutive, which stratifies the parts."""

        def get_sort_key(index: int) -> tuple[int, list[int], str]:
            return -len(units[index]), unit_classes[index], hash_values(label, dataset.split_seed, keys[index])

        parts: list[list[int]] = [[] for _ in range(part_count)]
        sample_counts = [0] * part_count
        for index in sorted(indices, key=get_sort_key):
            smallest = sample_counts.index(min(sample_counts))
            parts[smallest].append(index)
            sample_counts[smallest] += len(units[index])
        return parts

    folds = []
    for number, test_indices in enumerate(partition_units(range(len(units)), fold_count, "folds"), 1):
        other_indices = sorted(set(range(len(units))) - set(test_indices))
        part_count = min(round(1 / VALIDATION_FRACTION), len(other_indices))
        validation_indices = partition_units(other_indices, part_count, f"fold {number}")[-1] if part_count > 1 else []
        training_indices = list(set(other_indices) - set(validation_indices))
        indices = {"train": training_indices, "val": validation_indices, "test": test_indices}
        folds.append({name: _list_samples(units, split_indices) for name, split_indices in indices.items()})
    return folds


def _list_samples(units: Sequence[Unit], indices: Sequence[int]) -> list[Sample]:
    return sorted((sample for index in indices for sample in units[index]), key=lambda sample: sample.id)
