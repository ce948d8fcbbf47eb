"""What is known of user-supplied weights: their classes, their budget and their training images."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from weedbench.data.classes import match_class_names
from weedbench.data.dataset import Dataset
from weedbench.data.sample import Sample
from weedbench.data.signatures import compute_signature, match_signatures
from weedbench.errors import InvalidFileError, truncate_list
from weedbench.experiment.context import ExperimentContext
from weedbench.plugins.config import ComponentConfig

if TYPE_CHECKING:
    from weedbench.models.checkpoint import CheckpointMetadata

DIGEST_LENGTH = 16


def read_supplied_metadata(config: ComponentConfig) -> "CheckpointMetadata | None":
    """Return the metadata of the `weights` option's file, if weedbench wrote it."""
    if "weights" not in config.settings:
        return None
    from weedbench.models.checkpoint import read_metadata

    return read_metadata(config.settings["weights"])


def find_supplied_classes(config: ComponentConfig, metadata: "CheckpointMetadata | None") -> list[str] | None:
    """Return the classes of the user-supplied weights: the user's list, the checkpoint's, or the component's."""
    if names := config.settings.get("weight_classes"):
        return [name.strip() for name in names.split(",")]
    return metadata.classes if metadata else list(config.component.weight_classes) or None


def match_classes(trained_classes: Sequence[str], dataset: Dataset, path: Path) -> list[int]:
    """Return the dataset's index of each class of the checkpoint at `path`."""
    indices = match_class_names(trained_classes, dataset.classes, dataset.get_class_roles())
    if unmatched := [name for name, index in zip(trained_classes, indices, strict=True) if index is None]:
        raise InvalidFileError(
            path,
            f"its classes {unmatched} are not among the dataset's {dataset.classes}. Pass the dataset's name for each "
            f"of {list(trained_classes)} as the option weight_classes=NAME,NAME,...",
        )
    return [index for index in indices if index is not None]


def describe_images(samples: Iterable[Sample], dataset: Dataset) -> dict[str, str]:
    """Return the signature of each image that is not blank, by the digest of its pixels."""
    entries = (dataset.scan().metadata[sample.id] for sample in samples)
    return {
        entry.image_digest[:DIGEST_LENGTH]: compute_signature(entry.thumbnail)
        for entry in entries
        if entry.image_digest and entry.thumbnail
    }


def check_supplied_weights(config: ComponentConfig, context: ExperimentContext) -> None:
    """Raise if the weights were fitted to a test image, or if the dataset's bit depth is ambiguous for them."""
    if teacher := config.settings.get("teacher"):
        check_supplied_weights(teacher, context)
    if (metadata := read_supplied_metadata(config)) is None:
        return
    path = config.settings["weights"]
    dataset = context.dataset
    if metadata.bit_depth and dataset.is_bit_depth_detected and dataset.bit_depth not in (None, metadata.bit_depth):
        raise InvalidFileError(
            path,
            f"these weights were trained on {metadata.bit_depth}-bit images, but those of {dataset.name!r} appear to "
            f"have {dataset.bit_depth} bits. Declare the camera's with the dataset setting bit_depth",
        )
    if metadata.training_images is None:
        leaked_ids = _find_leaks_by_record(config, context)
    else:
        leaked_ids = _find_leaks_by_content(metadata.training_images, context)
    if leaked_ids:
        raise InvalidFileError(
            path,
            f"these weights were trained or validated on {len(leaked_ids)} of the {len(context.splits['test'])} test "
            f"images of {dataset.name!r} ({truncate_list(leaked_ids, 4)}). Test on other images: use the --out or the "
            "split_file of the run that trained them",
        )


def _find_leaks_by_content(training_images: dict[str, str], context: ExperimentContext) -> list[str]:
    dataset = context.dataset
    # The scan has already compared a training image that is in this dataset with the test images, in more detail.
    present = describe_images(dataset.entries, dataset)
    absent_signatures = [signature for digest, signature in training_images.items() if digest not in present]
    test_images = [
        (sample.id, digest, signature)
        for sample in context.splits["test"]
        for digest, signature in describe_images([sample], dataset).items()
    ]
    matches = match_signatures([signature for _, _, signature in test_images], absent_signatures)
    return [
        sample_id
        for (sample_id, digest, _), is_similar in zip(test_images, matches, strict=True)
        if is_similar or digest in training_images
    ]


def _find_leaks_by_record(config: ComponentConfig, context: ExperimentContext) -> list[str]:
    """A checkpoint of format 1 does not list its images, so take them from the record that trained it."""
    sha256 = config.fingerprint["settings"]["weights"]["sha256"]
    splits = [
        context.store.read_split(record.spec) or {}
        for record in context.store.read_records(context.dataset.name)
        if any(network.sha256 == sha256 and network.training for network in record.networks.values())
    ]
    if not splits and any(sample.split is None for sample in context.splits["test"]):
        raise InvalidFileError(
            config.settings["weights"],
            f"this checkpoint does not list its training images, and the test split of {context.dataset.name!r} is "
            "drawn, so it may contain them. Use the --out of the run that trained it, or give the dataset a fixed "
            "split with split_file or a test directory",
        )
    training_ids = {sample_id for split in splits for name in ("train", "val") for sample_id in split.get(name, [])}
    return [sample.id for sample in context.splits["test"] if sample.id in training_ids]
