"""Pairing of sharp images with their blurred versions."""

from pathlib import PurePosixPath

from weedbench import Sample, read_text_file
from weedbench_zoo.datasets.directory.layout import Layout
from weedbench_zoo.datasets.directory.naming import parse_compound_split_name, parse_split_name


def attach_blurred_images(layout: Layout, samples: list[Sample]) -> None:
    """Set each sample's paired image, and the split that it indicates. If any sample has one, every sample must."""
    blurred_by_image, orphans = layout.match_to_images(layout.blurred_images, "blurred")
    for orphan in orphans:
        cause = 'orphan: this blurred image has no paired sharp image; set their directory as images = "..."'
        layout.add_error(orphan, cause)
    if not blurred_by_image:
        return
    blurred_by_id = {layout.get_sample_id(image): blurred for image, blurred in blurred_by_image.items()}
    listed_splits = _read_pair_lists(layout, set(blurred_by_id))
    for sample in samples:
        if blurred := blurred_by_id.get(sample.id):
            sample.twin = Sample(sample.id, blurred)
            sample.split = sample.split or layout.get_split(blurred) or listed_splits.get(sample.id)
        else:
            layout.add_error(sample.id, "orphan: this image has no paired blurred image")
    if layout.settings.aligned is None:
        cause = "pairs are assumed to be pixel-aligned; if they are separate captures, set aligned = false"
        layout.add_warning(layout.root, cause)


def _read_pair_lists(layout: Layout, sample_ids: set[str]) -> dict[str, str]:
    """Return the split of each sample in lists such as RealBlur_J_train_list.txt, whose lines hold a pair's paths."""
    splits: dict[str, str] = {}
    for path in layout.non_image_files:
        split = parse_compound_split_name(path.stem)
        if path.suffix.lower() != ".txt" or not split or parse_split_name(path.stem) or layout.has_image(path.stem):
            continue
        prefix = path.parent.relative_to(layout.root).as_posix()
        for listed_path in read_text_file(path).replace("\\", "/").split():
            listed_id = listed_path.rpartition(".")[0]
            candidates = {listed_id, listed_id.partition("/")[2], str(PurePosixPath(prefix, listed_id))}
            for sample_id in candidates & sample_ids:
                layout.read_files.add(path)
                if splits.setdefault(sample_id, split) != split:
                    layout.add_error(path, f"leak: {sample_id} is also listed for {splits[sample_id]}")
    return splits
