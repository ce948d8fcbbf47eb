"""Comparison of a record with that of its reproduction."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from weedbench.results.identity import format_training_hardware
from weedbench.results.psnr import recompute_psnr
from weedbench.results.schema import Record
from weedbench.task_specs import get_task_spec

SPLIT_NAMES = {"train": "training", "val": "validation", "test": "test"}
DIGEST_LENGTH = 8
DEFAULTS = {"revisions": 1}  # in the other categories, a value that one record lacks is unknown


def compare_scores(recorded: Record, reproduced: Record, tolerance: float) -> list[dict[str, Any]]:
    """Return a row for each numeric score of `recorded`, the task's main score first."""
    expected_scores, actual_scores = (recompute_psnr([record])[0].scores for record in (recorded, reproduced))
    rows = []
    for name in dict.fromkeys([get_task_spec(recorded.spec.task).score, *expected_scores]):
        expected, actual = expected_scores.get(name), actual_scores.get(name)
        row = {"score": name, "recorded": expected, "reproduced": actual}
        if isinstance(expected, float) and isinstance(actual, float):
            agrees = math.isclose(actual, expected, rel_tol=0, abs_tol=tolerance)
            rows.append({**row, "difference": actual - expected, "agrees": agrees})
        elif isinstance(expected, float) or not rows:
            rows.append({**row, "difference": None, "agrees": actual == expected})
    return rows


def list_differences(recorded: Record, reproduced: Record) -> list[str]:
    """Describe each condition in which two records differ, as `category: description`."""
    expected_conditions, actual_conditions = (_get_conditions(record) for record in (recorded, reproduced))
    differences = []
    for category, expected_values in expected_conditions.items():
        actual_values = actual_conditions[category]
        for name in {**expected_values, **actual_values}:
            expected, actual = (values.get(name, DEFAULTS.get(category)) for values in (expected_values, actual_values))
            if expected != actual and None not in (expected, actual):
                differences.append(f"{category}: {name}: was {_format_value(expected)}, is {_format_value(actual)}")
    return differences


def _get_conditions(record: Record) -> dict[str, dict[str, Any]]:
    """Return the values that can explain a difference in scores, by category and name, causes before effects."""
    spec = record.spec
    components = dict(_iter_components(record))
    networks = {
        f"{role} of fold {number}": network
        for number, fold in enumerate(record.folds, 1)
        for role, network in fold.networks.items()
    } or record.networks
    stage_revisions = {f"stage {name}": value for name, value in spec.stage_revisions.items() if name != "profile"}
    return {
        "data": {
            **{f"{SPLIT_NAMES.get(name, name)} images or labels": digest for name, digest in spec.data.items()},
            "split": spec.split,
            "classes": record.classes,
        },
        "code": {name: component["source"] for name, component in components.items()},
        "options": {name: _get_arguments(component) for name, component in components.items()},
        "revisions": {name: component["revision"] for name, component in components.items()} | stage_revisions,
        "versions": record.versions,
        "hardware": {
            "processor": spec.hardware.name,
            "precision": spec.hardware.precision,
            "runtime": spec.hardware.provider or spec.hardware.runtime,
            "training": format_training_hardware(record),
        },
        "images": {name: digest for name, digest in record.seen.items() if name == "blurred"},
        "selection": {"model": spec.model.label if spec.model and spec.candidates else None},
        "weights": {
            **{
                f"pretrained {name}": sha256
                for network in networks.values()
                for name, sha256 in network.pretrained_sha256.items()
            },
            **{role: network.sha256 for role, network in networks.items()},
        },
    }


def _iter_components(record: Record) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Yield the description and the fingerprint of each component."""
    spec = record.spec
    specs = [spec.blur, spec.deblurrer, spec.preprocess, spec.model, *record.candidates]
    fingerprints = [msgspec.to_builtins(component) for component in specs if component]
    fingerprints += [teacher for fingerprint in fingerprints if (teacher := fingerprint["settings"].get("teacher"))]
    for fingerprint in (*fingerprints, *(result.component for result in record.metrics)):
        yield fingerprint["name"], fingerprint


def _get_arguments(fingerprint: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments, without the files and nested components, which are compared elsewhere."""
    arguments = {**fingerprint["fixed"], **fingerprint["options"], **fingerprint["settings"]}
    return {name: value for name, value in arguments.items() if not isinstance(value, dict)}


def _format_value(value: Any) -> str:
    text = str(value)
    return text[:DIGEST_LENGTH] if text.isalnum() and len(text) >= 12 else text
