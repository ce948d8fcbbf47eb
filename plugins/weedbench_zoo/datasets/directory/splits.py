"""Splits that files declare: a stored split, a YOLO data.yaml, or lists such as train.txt."""

from collections import defaultdict
from pathlib import Path

from weedbench import InvalidFileError, Sample, extract_stem, match_stored_splits, normalize_name, read_text_file
from weedbench_zoo.datasets.decoding import read_json, read_yaml
from weedbench_zoo.datasets.directory.layout import Layout
from weedbench_zoo.datasets.directory.naming import SPLITS, parse_split_name

YOLO_CONFIG_NAMES = ("data.yaml", "data.yml", "dataset.yaml")
STORED_SPLIT_FORMATS = (1, 2)


def assign_splits(layout: Layout, samples: list[Sample]) -> None:
    """Apply `split_file` to all samples. Without it, apply data.yaml and then list files to samples without a split."""
    if layout.settings.split_file:
        _apply_stored_split(layout, layout.settings.split_file, samples)
        return
    if unassigned_samples := _select_unassigned(samples):
        for path in layout.non_image_files:
            if normalize_name(path.name) in YOLO_CONFIG_NAMES:
                _apply_yolo_config(path, unassigned_samples)
    _apply_list_files(layout, _select_unassigned(samples))
    if any(sample.split for sample in samples):
        for sample in _select_unassigned(samples):
            layout.add_warning(sample.id, "has no split although other images have one; it is assigned to train")
            sample.split = "train"


def _select_unassigned(samples: list[Sample]) -> list[Sample]:
    return [sample for sample in samples if sample.split is None]


def _apply_stored_split(layout: Layout, path: Path, samples: list[Sample]) -> None:
    """Assign each sample its stored split, or train if it is not listed."""
    split_by_id = _read_stored_split(path)
    matches = match_stored_splits([sample.id for sample in samples], split_by_id)
    for sample in samples:
        entries = matches.get(sample.id, {})
        if len(set(entries.values())) > 1:
            candidates = " or ".join(f"{stored_id!r} ({split})" for stored_id, split in entries.items())
            layout.add_error(path, f"the image {sample.id!r} could be {candidates}; update the ids in this file")
        sample.split = next(iter(entries.values()), "train")

    matched_ids = {stored_id for entries in matches.values() for stored_id in entries}
    test_ids = [stored_id for stored_id, split in split_by_id.items() if split == "test"]
    missing_test_ids = [stored_id for stored_id in test_ids if stored_id not in matched_ids]
    hint = "update the ids in this file, or remove split_file"
    if samples and 2 * len(matches) < min(len(split_by_id), len(samples)):
        example = next(stored_id for stored_id in split_by_id if stored_id not in matched_ids)
        cause = f"split_file matches only {len(matches)} of {len(samples)} images: it lists ids such as {example!r}"
        layout.add_error(path, f"{cause}, and the dataset has ids such as {samples[0].id!r}; {hint}")
    elif missing_test_ids:
        cause = f"{len(missing_test_ids)} of {len(test_ids)} test images are missing, such as {missing_test_ids[0]!r}"
        if len(missing_test_ids) == len(test_ids):
            layout.add_error(path, f"{cause}; {hint}")
        else:
            layout.add_warning(path, f"{cause}; if they were renamed, update their ids: unlisted images are in train")


def _read_stored_split(path: Path) -> dict[str, str]:
    """Return the split of each stored id."""
    content = read_json(path)
    if isinstance(content, dict) and content.get("format", 1) not in STORED_SPLIT_FORMATS:
        raise InvalidFileError(path, f"has format {content['format']!r}, which needs a newer version of weedbench")
    if not isinstance(content, dict) or not all(isinstance(content.get(split), list) for split in SPLITS):
        raise InvalidFileError(path, "expected lists of ids under train, val and test")
    ids = [stored_id for split in SPLITS for stored_id in content[split]]
    if not ids or not all(isinstance(stored_id, str) for stored_id in ids):
        raise InvalidFileError(path, "expected at least one id under train, val or test, and only strings as ids")
    return {stored_id: split for split in SPLITS for stored_id in content[split]}


def _apply_yolo_config(path: Path, samples: list[Sample]) -> None:
    """Match the configured directories by suffix, since their prefixes often refer to another machine."""
    config = read_yaml(path)
    if not isinstance(config, dict):
        return
    split_directories = {
        split: "/" + config[split].replace("\\", "/").strip("./")
        for split in SPLITS
        if isinstance(config.get(split), str)
    }
    for sample in samples:
        sample_directory = sample.id.rpartition("/")[0]
        splits = [split for split, directory in split_directories.items() if directory.endswith(f"/{sample_directory}")]
        if sample_directory and len(splits) == 1:
            sample.split = splits[0]


def _apply_list_files(layout: Layout, samples: list[Sample]) -> None:
    samples_by_stem = defaultdict(list)
    for sample in samples:
        samples_by_stem[normalize_name(sample.id.rpartition("/")[2])].append(sample)
    for path in _find_list_files(layout):
        split = parse_split_name(path.stem)
        for line_number, line in enumerate(read_text_file(path).splitlines(), 1):
            matches = samples_by_stem[extract_stem(line)]
            if len(matches) > 1:
                listed_path = normalize_name(line.replace("\\", "/"))
                matches = [sample for sample in matches if normalize_name(sample.id) in listed_path]
            for sample in matches:
                if sample.split not in (None, split):
                    layout.add_error(path, f"leak: {sample.id} is also listed for {sample.split}", line_number)
                sample.split = split


def _find_list_files(layout: Layout) -> list[Path]:
    """Find the text files that are named after a split. If train.txt exists, trainval.txt is redundant."""
    paths = [path for path in layout.non_image_files if path.suffix.lower() == ".txt" and parse_split_name(path.stem)]
    if any(normalize_name(path.stem) == "train" for path in paths):
        return [path for path in paths if normalize_name(path.stem) != "trainval"]
    return paths
