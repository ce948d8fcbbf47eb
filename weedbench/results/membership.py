"""Decides whether a record belongs to the benchmark, from its content alone."""

from dataclasses import dataclass

from weedbench.plugins.registry import get_registry
from weedbench.results.benchmark import (
    DEBLURRING_TRACK,
    PIPELINE_TRACK,
    TRAINING_VARIANTS,
    Benchmark,
    BenchmarkBlur,
    BenchmarkDataset,
    Condition,
    load_benchmark,
)
from weedbench.results.identity import (
    INPUT_VARIANTS,
    UNKNOWN_BUDGET,
    get_budget_label,
    get_evaluation_revisions,
    get_image_variants,
    list_test_groups,
    normalize_label,
    split_train_blur,
)
from weedbench.results.schema import ComponentSpec, Record, RunSpec
from weedbench.task_specs import SEGMENTATION
from weedbench.utils.hashing import hash_values


@dataclass(frozen=True)
class Membership:
    track: str
    dataset: str
    condition: str
    # The training variants of the entries that the record counts for. There are several on an as-captured dataset.
    training_variants: tuple[str, ...]


def find_membership(record: Record, benchmark: Benchmark) -> Membership | None:
    """Return the track, dataset and condition of `record`; None unless it follows the protocol."""
    spec = record.spec
    dataset = benchmark.find_dataset(spec.dataset)
    if dataset is None or spec.model is None or not _has_protocol_data(record, dataset, benchmark):
        return None
    condition = _find_condition(spec, dataset)
    if condition is None or not _has_protocol_training_blur(record, benchmark):
        return None
    if not _has_protocol_budget(record, benchmark.budget):
        return None
    if "weights" in spec.model.settings:
        is_reference = _is_reference(spec.model, dataset) and spec.preprocess is None
        return Membership(DEBLURRING_TRACK, dataset.name, condition.name, ("sharp",)) if is_reference else None
    train_variant = get_image_variants(spec)[0]
    variants = tuple(
        variant for variant in TRAINING_VARIANTS if dataset.get_train_variant(variant, spec.joint) == train_variant
    )
    return Membership(PIPELINE_TRACK, dataset.name, condition.name, variants) if variants else None


def is_as_captured(record: Record) -> bool:
    """Return whether the test dataset's own images have real blur. Records of format 1 do not state it."""
    dataset = load_benchmark().find_dataset(record.spec.dataset.partition(":")[0])
    return record.origin.as_captured or (dataset is not None and dataset.as_captured)


def list_allowed_budgets(budget: str, is_deblurrer: bool) -> list[str]:
    """List the budget labels that a network may have. A deblurrer may be, or start from, its authors' checkpoint."""
    return [budget, UNKNOWN_BUDGET, f"{UNKNOWN_BUDGET}+{budget}"] if is_deblurrer else [budget]


def hash_test_groups(record: Record) -> str:
    return hash_values(list_test_groups(record))[:12]


def hash_pixel_counts(record: Record) -> str:
    """Hash the pixel count of each true class in each test image. No prediction changes them."""
    return hash_values({image["id"]: list(map(sum, image["confusion"])) for image in record.images})[:12]


def _has_protocol_data(record: Record, dataset: BenchmarkDataset, benchmark: Benchmark) -> bool:
    spec = record.spec
    return (
        spec.task == SEGMENTATION.name
        and not (spec.folds or spec.transfer or spec.candidates)
        and (spec.split, spec.data, record.classes) == (dataset.split, dataset.data, dataset.classes)
        and hash_test_groups(record) == dataset.test_groups
        and get_evaluation_revisions(spec) == benchmark.evaluation_revisions
    )


def _find_condition(spec: RunSpec, dataset: BenchmarkDataset) -> Condition | None:
    test_variant = get_image_variants(spec)[1]
    if spec.deblurrer and test_variant not in INPUT_VARIANTS:  # every test image must pass through the deblurrer
        return None
    input_variant = INPUT_VARIANTS.get(test_variant, test_variant)
    for condition in dataset.conditions:
        if condition.blur is None and input_variant == "sharp":
            return condition
        if condition.blur and input_variant == "blurred" and _is_same_blur(spec.blur, condition.blur):
            return condition
    return None


def _is_same_blur(actual: ComponentSpec, expected: BenchmarkBlur) -> bool:
    """The source digest tells a built-in blur from a single-file plugin of the same name."""
    sources = {component.name: component.source_digest for component in get_registry().list_components("blur")}
    return (
        normalize_label(actual.label) == normalize_label(expected.label)
        and actual.revision == expected.revision
        and sources.get(actual.name) in (None, actual.source)
    )


def _has_protocol_training_blur(record: Record, benchmark: Benchmark) -> bool:
    spec = record.spec
    deblurrer = record.networks.get("deblurrer")
    if get_image_variants(spec)[0] == "sharp" and not (deblurrer and deblurrer.training):
        return True  # no network trained on blurred images
    if train_blur := split_train_blur(spec.scheme)[1]:
        return train_blur == normalize_label(benchmark.train_blur.label)
    return _is_same_blur(spec.blur, benchmark.train_blur)


def _has_protocol_budget(record: Record, budget: str) -> bool:
    return all(
        (network.budget or get_budget_label(record)) in list_allowed_budgets(budget, role == "deblurrer")
        for role, network in record.networks.items()
    )


def _is_reference(model: ComponentSpec, dataset: BenchmarkDataset) -> bool:
    reference = dataset.reference
    name, _, options = model.label.partition(":")
    other_options = ",".join(pair for pair in options.split(",") if not pair.startswith("weights="))
    has_weights = model.settings["weights"] == {"sha256": reference.sha256}
    return has_weights and normalize_label(f"{name}:{other_options}") == normalize_label(reference.segmenter)
