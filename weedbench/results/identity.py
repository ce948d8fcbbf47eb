"""The ids and labels that are derived from a record. They decide which runs rank together and which are averaged."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from weedbench.results.schema import ComponentSpec, HardwareSpec, Record, RunSpec
from weedbench.utils.hashing import hash_values

EVALUATION_STAGES = ("blur", "score", "quality")  # the stages that produce the test images and their statistics
UNKNOWN_BUDGET = "unknown"
# The image variant that a deblurrer receives, by the variant that it produces.
INPUT_VARIANTS = {"restored": "blurred", "sharp_restored": "sharp", "mixed_restored": "mixed"}


def get_evaluation_revisions(spec: RunSpec) -> dict[str, int]:
    """Return the stage revisions that must be equal for two runs to be comparable."""
    return {stage: revision for stage, revision in spec.stage_revisions.items() if stage in EVALUATION_STAGES}


def list_test_groups(record: Record) -> list[list[str]]:
    """List the sample ids of each test group, independently of the group names."""
    groups: dict[str, set[str]] = {}
    for image in record.images:
        groups.setdefault(image["group"], set()).add(image["id"])
    return sorted(map(sorted, groups.values()))


def normalize_label(label: str) -> str:
    """Return a component label with its options sorted, and `2.0` written as `2`."""
    name, _, options = label.partition(":")
    pairs = sorted(re.sub(r"(=-?\d+)\.0*$", r"\1", pair.strip()) for pair in options.split(","))
    return f"{name}:{','.join(pairs)}" if options else name


def split_train_blur(scheme_label: str | None) -> tuple[str | None, str | None]:
    """Return a scheme's label without its `train_blur` option, and the normalised value of that option."""
    match = re.fullmatch(r"(.*?)[:,]train_blur=(.*)", scheme_label or "")
    return (match[1], normalize_label(match[2])) if match else (scheme_label, None)


def get_image_variants(spec: RunSpec) -> list[str]:
    """Return the training and the test variant. Without a deblurrer, a restored variant is its input."""
    variants = [spec.sides.train, spec.sides.test]
    return variants if spec.deblurrer else [INPUT_VARIANTS.get(variant, variant) for variant in variants]


def get_scheme_label(spec: RunSpec) -> str | None:
    """Return the scheme's label, without a restoration or a `train_blur` that has no effect."""
    label, train_blur = split_train_blur(spec.scheme)
    if label is None or spec.scheme is None:
        return None
    options = "" if train_blur == normalize_label(spec.blur.label) else spec.scheme.removeprefix(label)
    train, test = get_image_variants(spec)
    names = {f"{spec.sides.train}-{spec.sides.test}": f"{train}-{test}", f"given-{spec.sides.test}": f"given-{test}"}
    return names.get(label, label) + options


def get_network_specs(spec: RunSpec) -> dict[str, ComponentSpec]:
    """Return the deblurrer and the model that the pipeline has, by their key in `Record.networks`."""
    components = {"deblurrer": spec.deblurrer, "model": spec.model}
    return {role: component for role, component in components.items() if component}


def has_supplied_weights(spec: RunSpec) -> bool:
    return any("weights" in component.settings for component in get_network_specs(spec).values())


def get_budget_label(record: Record) -> str:
    """Return the budget's label. Format 1 stored the requested budget even for user-supplied weights."""
    spec = record.spec
    if record.format > 1 or not has_supplied_weights(spec):
        return spec.budget
    return f"{UNKNOWN_BUDGET}+{spec.budget}" if _list_training_hardware(record) else UNKNOWN_BUDGET


def parse_budget_label(label: str) -> tuple[str, int | None]:
    """Return the name and the step count in the label of one budget."""
    name, _, steps = label.partition(":steps=")
    return name, int(steps) if steps else None


def get_training_budget(record: Record) -> str | None:
    """Return the budget at which this run trained; None if it only ran user-supplied weights."""
    spec = record.spec
    labels = [network.budget or spec.budget for network in record.networks.values() if network.training]
    if not labels and has_supplied_weights(spec):
        return None
    return (labels or [spec.budget])[-1].rpartition("+")[2]


def format_class_map(class_map: Mapping[str, str]) -> str:
    return ",".join(f"{old}={new}" for old, new in class_map.items())


def format_runtime(hardware: HardwareSpec) -> str:
    return f"{hardware.runtime} ({hardware.provider})" if hardware.provider else hardware.runtime


def format_training_hardware(record: Record) -> str | None:
    """Describe the device type and precision of the training; None if no network was trained."""
    labels = [f"{hardware.device} {hardware.precision}" for hardware in _list_training_hardware(record)]
    return " + ".join(dict.fromkeys(labels)) or None


def compute_training_data_id(record: Record) -> str | None:
    """Compute the id of the training and validation data; None if the result does not depend on them."""
    spec = record.spec
    if not (_list_training_hardware(record) or spec.candidates or spec.hardware.precision == "int8"):
        return None
    return "d" + hash_values({split: digest for split, digest in spec.data.items() if split != "test"})[:8]


def get_training_seed(record: Record) -> int | None:
    """Return the seed of the run's training; None if it trained nothing, so that its seed had no effect."""
    return record.spec.seed if _list_training_hardware(record) else None


def compute_board_id(record: Record) -> str:
    """Compute the id that runs with the same task, test data, folds, blur, budget and evaluation revisions share."""
    spec = record.spec
    test_data = [record.classes, spec.data.get("test"), list_test_groups(record), msgspec.to_builtins(spec.blur)]
    if spec.folds:
        test_data.append(spec.split)
    return "b" + hash_values(spec.task, test_data, get_budget_label(record), get_evaluation_revisions(spec))[:8]


def compute_pipeline_id(record: Record) -> str:
    """Compute the id that runs which differ only in their seed and in the processor share."""
    spec = record.spec
    values: dict[str, Any] = msgspec.to_builtins(spec) | {
        "seed": None,
        "split": None,
        "data": compute_training_data_id(record),
        "scheme": get_scheme_label(spec),
        "sides": get_image_variants(spec),
        "budget": get_budget_label(record),
        "hardware": [spec.hardware.precision, format_runtime(spec.hardware), format_training_hardware(record)],
        "stage_revisions": {stage: revision for stage, revision in spec.stage_revisions.items() if stage != "profile"},
    }
    if spec.transfer:
        values["transfer"]["split"] = None
    if spec.candidate_models:  # the first fold's choice depends on the seed
        values["model"] = None
    return "p" + hash_values(values, compute_board_id(record))[:12]


def compute_format_1_pipeline_id(record: Record) -> str:
    """Compute the pipeline id that release 0.2.0 printed."""
    return "p" + hash_values({**msgspec.to_builtins(record.spec), "seed": None}, record.classes)[:12]


def _list_training_hardware(record: Record) -> list[HardwareSpec]:
    return [network.training.hardware for _, network in sorted(record.networks.items()) if network.training]
