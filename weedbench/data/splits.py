"""Train, validation and test splits: the dataset's own, completed by a seeded hash of each image's or group's name."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from weedbench.data.sample import Sample
from weedbench.data.scan import DatasetScan
from weedbench.utils.hashing import hash_values

SPLIT_REVISION = 2  # raise it when the same samples and seed give different splits
SPLITS = ("train", "val", "test")
VALIDATION_FRACTION = 0.15  # of a predefined training split
MIN_TRAIN_UNIT_COUNT = 5  # applies unless it exceeds 3/4 of the expected count

Unit = list[Sample]  # samples that must share a split: a group, merged with the groups that contain its duplicates


def split_samples(
    samples: Sequence[Sample],
    scan: DatasetScan,
    fractions: Sequence[float],
    seed: int,
    pins: Mapping[str, str] | None = None,
) -> dict[str, list[Sample]]:
    """Return each split's samples, sorted by id.

    `fractions` apply if no held-out split is predefined. `pins` maps sample ids to splits, and overrides the draw.
    """
    pinned_splits = match_stored_splits([sample.id for sample in samples], pins or {})
    splits = {name: [sample for sample in samples if sample.split == name] for name in SPLITS}
    if not splits["test"] and splits["train"]:  # the predefined validation images are the only held-out ones
        splits["test"] = splits["val"]
        splits["val"] = []
    splits["train"] += [sample for sample in samples if sample.split not in SPLITS]
    if not splits["test"] and not splits["val"]:
        splits = _draw_splits(splits["train"], scan, dict(zip(SPLITS, fractions, strict=True)), seed, pinned_splits)
    elif not splits["val"]:
        holdout_fractions = {"train": 1 - VALIDATION_FRACTION, "val": VALIDATION_FRACTION}
        splits |= _draw_splits(splits["train"], scan, holdout_fractions, seed, pinned_splits)
    return {name: sorted(splits[name], key=lambda sample: sample.id) for name in SPLITS}


def match_stored_splits(sample_ids: Iterable[str], assignments: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """Find each sample in a stored split, even if its directory has been renamed or it has moved to another one.

    An id that is not stored matches the stored ids that no longer exist and have the same file name; among several,
    those with the most directory names in common.

    Args:
        sample_ids: The ids of all samples of a dataset.
        assignments: The split of each stored id.

    Returns:
        For each sample id that has a match, the matching entries of `assignments`. Several entries are a tie.
    """
    current_ids = set(sample_ids)
    absent_ids_by_name = defaultdict(list)
    absent_ids_by_part = defaultdict(list)  # by file name and path component
    for stored_id in sorted(assignments.keys() - current_ids):
        name = _get_base_name(stored_id)
        absent_ids_by_name[name].append(stored_id)
        for part in set(stored_id.casefold().split("/")):
            absent_ids_by_part[name, part].append(stored_id)
    matches = {}
    for sample_id in sorted(current_ids):
        name = _get_base_name(sample_id)
        if sample_id in assignments:
            matches[sample_id] = {sample_id: assignments[sample_id]}
        elif candidates := absent_ids_by_name.get(name):
            overlaps: Counter[str] = Counter()
            for part in set(sample_id.casefold().split("/")):
                if len(absent_ids_by_part[name, part]) < len(candidates):  # a component of all candidates selects none
                    overlaps.update(absent_ids_by_part[name, part])
            max_overlap = max(overlaps.values(), default=0)
            best_ids = sorted(other for other in overlaps if overlaps[other] == max_overlap) or candidates
            matches[sample_id] = {other: assignments[other] for other in best_ids}
    return matches


def _draw_splits(
    samples: Sequence[Sample],
    scan: DatasetScan,
    fractions: Mapping[str, float],
    seed: int,
    pinned_splits: Mapping[str, Mapping[str, str]],
) -> dict[str, list[Sample]]:
    """Hash each unit to a position in [0, 1), of which each split owns an interval as wide as its fraction."""
    units = merge_groups(samples, scan.duplicates)
    positions = [int(hash_values("split", seed, key)[:13], 16) / 16**13 for key in compute_unit_keys(units, scan)]
    intervals = {}
    start = 0.0
    for name, fraction in fractions.items():
        if fraction:
            intervals[name] = (start, start + fraction)
            start += fraction

    def compute_distance(index: int, name: str) -> float:
        low, high = intervals[name]
        return max(low - positions[index], positions[index] - high)  # negative inside the interval

    assigned_splits = []
    unpinned_indices = []
    for index, unit in enumerate(units):
        unit_pins = {name for sample in unit for name in pinned_splits.get(sample.id, {}).values()}
        # Among conflicting pins, train precedes val and val precedes test: no image that was used becomes a test image.
        split = next((name for name in fractions if name in unit_pins), None)
        if split is None:
            split = min(intervals, key=lambda name: compute_distance(index, name))
            unpinned_indices.append(index)
        assigned_splits.append(split)

    # In a small dataset, a split that is below its minimum takes the units that are closest to its interval.
    min_counts = {name: 1 for name in ("train", "test", "val") if name in intervals}
    if "train" in min_counts:
        train_count = min(int(0.75 * fractions["train"] * len(units)), len(units) - len(intervals) + 1)
        min_counts["train"] = max(1, min(MIN_TRAIN_UNIT_COUNT, train_count))
    counts = Counter(assigned_splits)
    reserved_counts: Counter[str] = Counter()
    for name, min_count in min_counts.items():
        reserved_counts[name] = min_count
        while counts[name] < min_count:
            movable = [index for index in unpinned_indices if assigned_splits[index] != name]
            candidates = [
                index for index in movable if counts[assigned_splits[index]] > reserved_counts[assigned_splits[index]]
            ]
            if not candidates:
                break
            index = min(
                candidates, key=lambda index: (counts[assigned_splits[index]] == 1, compute_distance(index, name))
            )
            counts[assigned_splits[index]] -= 1
            counts[name] += 1
            assigned_splits[index] = name

    splits: dict[str, list[Sample]] = {name: [] for name in fractions}
    for unit, name in zip(units, assigned_splits, strict=True):
        splits[name] += unit
    return splits


def compute_unit_keys(units: Sequence[Unit], scan: DatasetScan) -> list[str]:
    """Return the key that is hashed for each unit: the name of its group or image, without directories.

    A name survives relabeling, renamed directories and re-encoding. Among duplicates, the largest image with the
    shortest name is taken for the original.
    """

    def compute_rank(sample: Sample) -> tuple[int, int, str, str]:
        name = _get_base_name(sample.group)
        return -math.prod(scan.metadata[sample.id].size or (0,)), len(name), name, sample.id

    originals = [min(unit, key=compute_rank) for unit in units]
    name_counts = Counter(_get_base_name(sample.group) for sample in originals)
    # A name that too many units share, as in scene_1/rgb and scene_2/rgb, would put all of them into one split.
    max_name_count = max(2, min(len(units) / 2, max(8, len(units) / 20)))
    keys = []
    for sample in originals:
        name = _get_base_name(sample.group)
        if name_counts[name] <= max_name_count:
            keys.append(name)
        elif sample.group == sample.id:
            keys.append(scan.metadata[sample.id].image_digest or sample.id)
        else:
            keys.append(sample.group)
    return keys


def _get_base_name(path: str) -> str:
    return path.rpartition("/")[2]


def merge_groups(samples: Sequence[Sample], duplicates: Sequence[tuple[str, str]]) -> list[Unit]:
    """Return the samples' groups, merging those that contain duplicates of one image, sorted by their first id."""
    groups: dict[str, Unit] = {}
    for sample in sorted(samples, key=lambda sample: sample.id):
        groups.setdefault(sample.group, []).append(sample)
    unit_by_id = {sample.id: unit for unit in groups.values() for sample in unit}
    for first, second in duplicates:
        if first in unit_by_id and second in unit_by_id and unit_by_id[first] is not unit_by_id[second]:
            smaller_unit, merged_unit = sorted((unit_by_id[first], unit_by_id[second]), key=len)
            for sample in smaller_unit:
                merged_unit.append(sample)
                unit_by_id[sample.id] = merged_unit
    return list({id(unit): unit for unit in unit_by_id.values()}.values())
