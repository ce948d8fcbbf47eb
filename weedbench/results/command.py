"""Reconstruction of the `weedbench run` command of a record."""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from weedbench.plugins.registry import get_registry
from weedbench.results.identity import format_class_map, get_training_budget, parse_budget_label
from weedbench.results.schema import ComponentSpec, Record
from weedbench.task_specs import get_task_spec

FILE_CHECKSUM_PATTERN = re.compile(r"@[0-9a-f]{8}(?=[,:]|$)")  # follows the file name in the label of a file option
TEACHER_PATTERN = re.compile(r"(?<=[:,]teacher=)[^:,]+")


def build_run_command(
    record: Record, plugin_paths: Mapping[str, str | Path] | None = None, data: str | None = None
) -> str:
    """Build the command line. Records hold no paths, so datasets and files appear by name.

    `plugin_paths` holds the file of each single-file plugin whose path is known, by component name, and `data` is the
    test dataset's argument if it is known.
    """
    spec = record.spec
    task = get_task_spec(spec.task)

    def format_argument(kind: str, component: ComponentSpec | None, label: str | None = None) -> str:
        if component is None:
            return ""
        text = FILE_CHECKSUM_PATTERN.sub("", _insert_download_urls(label or component.label, record))
        text = TEACHER_PATTERN.sub(lambda match: format_name(kind, match[0], ""), text)
        name, separator, options = text.partition(":")
        return format_name(kind, name, component.source if name == component.name else "") + separator + options

    def format_name(kind: str, name: str, source: str) -> str:
        path = (plugin_paths or {}).get(name)
        if path or is_single_file_plugin(record, kind, name, source):
            stem, _, builder = name.partition(".")
            if path:
                builder = name.removeprefix(Path(path).stem).removeprefix(".")
            name = ":".join(filter(None, [str(path or f"{stem}.py"), builder]))
        return name

    budget, steps = parse_budget_label(get_training_budget(record) or "")
    model_labels: list[str | None] = [*spec.candidates] if spec.candidates else [None]
    data = data or _format_dataset_argument(spec.dataset)
    transfer = spec.transfer
    options = [
        ("data", _format_dataset_argument(transfer.dataset) if transfer else data),
        ("test-data", transfer and data),
        ("class-map", transfer and format_class_map(transfer.class_map)),
        ("folds", spec.folds),
        ("blur", format_argument("blur", spec.blur)),
        ("deblur", format_argument("deblurrer", spec.deblurrer)),
        ("preprocess", format_argument("preprocess", spec.preprocess)),
        *((task.flag, format_argument(task.kind, spec.model, label)) for label in model_labels),
        *(
            ("metric", format_argument("metric", ComponentSpec(label=result.label, **result.component)))
            for result in record.metrics
        ),
        ("scheme", spec.scheme and re.sub("^given-", "sharp-", spec.scheme)),  # supplied weights ignore the variant
        ("budget", budget),
        ("steps", steps),
        ("seed", spec.seed),
        ("precision", "int8" if spec.hardware.precision == "int8" else None),
    ]
    arguments = [argument for flag, value in options if value for argument in (f"--{flag}", str(value))]
    if spec.candidates:
        arguments.append("--select")
    if spec.joint:
        arguments.append("--joint")
    return shlex.join(["weedbench", "run", *arguments])


def _insert_download_urls(label: str, record: Record) -> str:
    urls = {sha256[:8]: url for sha256, url in record.download_urls.items()}
    return re.sub(r"(?<==)[^=,]*@([0-9a-f]{8})(?=[,:]|$)", lambda match: urls.get(match[1], match[0]), label)


def _format_dataset_argument(name: str) -> str:
    """Return a registered dataset's name, or else a path of that name in the working directory, or a placeholder."""
    registered_names = {component.name for component in get_registry().list_components("dataset")}
    if name.partition(":")[0] in registered_names:
        return name
    return next((path for path in (f"{name}.toml", name) if Path(path).exists()), f"PATH_OF_{name}")


def is_single_file_plugin(record: Record, kind: str, name: str, source: str) -> bool:
    """Return whether `name` is unregistered, or names a built-in component but has another `source` digest."""
    digests = {component.name: component.source_digest for component in get_registry().list_components(kind)}
    if name not in digests:
        return True
    has_constant_digests = not record.versions.get("weedbench", "").startswith("0.1.")
    return has_constant_digests and bool(source) and digests[name] not in (None, source)
