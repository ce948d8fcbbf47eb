"""Dataset settings, from a TOML file and builder options."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec

from weedbench import WeedbenchError, parse_band_names, read_toml_file, validate_model
from weedbench_zoo.datasets.directory.class_mapping import ClassKey, parse_class_key

DEFAULT_SPLIT_FRACTIONS = (0.7, 0.1, 0.2)
# Checked in __post_init__, since msgspec's error for a Literal does not list the allowed values.
ALLOWED_VALUES = {
    "format": ("masks", "yolo", "coco", "voc", "labelme", "cvat", "csv", "classes", "photos"),
    "unlabelled": ("error", "skip", "empty"),
    "label_frame": ("upright", "stored"),
}
# TOML assigns every key after the [classes] header to that table. These keys are assumed to be misplaced there.
RESERVED_CLASS_KEYS = (
    "root",
    "format",
    "group",
    "unlabelled",
    "label_frame",
    "split_file",
    "bit_depth",
    "bands",
    "file_bands",
    "gsd_mm",
    "as_captured",
)


class DatasetSettings(msgspec.Struct, forbid_unknown_fields=True):
    """The keys of a dataset's TOML file, which docs/data.md describes."""

    root: Path
    name: str
    classes: dict[Any, Any] = {}  # from ClassKey to class name, after __post_init__
    roles: dict[str, str] = {}  # from class name to "background", "crop" or "weed"
    format: str | None = None
    # Each of these three is a path or a glob pattern, relative to root.
    images: str | None = None
    labels: str | None = None
    blurred: str | None = None
    label_column: str | None = None
    bit_depth: Annotated[int, msgspec.Meta(ge=8, le=16)] | None = None
    bands: Any = None  # a tuple of names after __post_init__, as is `file_bands`
    file_bands: Any = None
    gsd_mm: Annotated[float, msgspec.Meta(gt=0, lt=1e9)] | None = None
    as_captured: bool = False
    unlabelled: str | None = None  # by default an error, unless the format allows such images
    label_frame: str | None = None
    aligned: bool | None = None
    group: str | None = None
    shares: tuple[float, ...] | None = None
    seed: int = 0
    split_file: Path | None = None

    def __post_init__(self) -> None:
        """Check the constraints that the field types do not express. msgspec reports a ValueError as invalid input."""
        for name, allowed_values in ALLOWED_VALUES.items():
            value = getattr(self, name)
            if value is not None and value not in allowed_values:
                raise ValueError(f"{name} must be one of {', '.join(allowed_values)}, not {value!r}")
        if self.shares is not None and not (len(self.shares) == 3 and all(0 < value < 1e9 for value in self.shares)):
            raise ValueError(f"shares must be three numbers above 0, for train, val and test, not {list(self.shares)}")
        try:
            re.compile(self.group or "")
        except re.error as error:
            raise ValueError(f"group is not a regular expression: {error}") from error
        self.classes = _parse_classes(self.classes)
        try:
            self.file_bands = None if self.file_bands is None else parse_band_names(self.file_bands)
            self.bands = self.file_bands if self.bands is None else parse_band_names(self.bands)
        except WeedbenchError as error:
            raise ValueError(str(error)) from error

    @property
    def has_class_values(self) -> bool:
        """Whether `classes` has a number or a color as a key, instead of only names."""
        return not all(isinstance(key, str) for key in self.classes)

    @property
    def split_fractions(self) -> tuple[float, float, float]:
        """The train, val and test fractions: `shares`, normalized to a sum of 1."""
        if self.shares is None:
            return DEFAULT_SPLIT_FRACTIONS
        train, validation, test = (value / sum(self.shares) for value in self.shares)
        return train, validation, test

    def format_toml_template(self, class_lines: list[str]) -> str:
        """Format a TOML file for this dataset, with `class_lines` as its [classes] table."""
        quoted_root = json.dumps(self.root.resolve().as_posix(), ensure_ascii=False)
        return "\n".join([f"root = {quoted_root}", "", "[classes]", *class_lines, ""])


def load_settings(path: Path, options: Mapping[str, Any]) -> DatasetSettings:
    """Load the settings of a directory, archive or TOML file. `options` override the TOML file's values."""
    values: dict[str, Any]
    base_directory = Path()
    if path.is_dir():
        values = {"root": path, "name": path.resolve().name, **options}
    elif path.suffix.lower() == ".toml":
        values = {"root": ".", "name": path.stem, **read_toml_file(path)}
        values.setdefault("file_bands", values.get("bands"))  # so that the option `bands` selects among them
        values |= options
        base_directory = path.parent
    else:
        values = {"root": path, "name": path.stem.removesuffix(".tar"), **options}

    for name in ("root", "split_file"):
        if isinstance(values.get(name), str | Path):
            values[name] = base_directory / Path(values[name]).expanduser()
    if isinstance(values.get("classes"), list | tuple):
        values["classes"] = dict(enumerate(values["classes"]))
    return validate_model(values, DatasetSettings, path)


def _parse_classes(table: Mapping[Any, Any]) -> dict[ClassKey, str]:
    class_names: dict[ClassKey, str] = {}
    for key, name in table.items():
        if key in RESERVED_CLASS_KEYS:
            raise ValueError(f"the setting {key} is inside the classes table; move it above the line [classes]")
        if not isinstance(name, str) or not name:
            raise ValueError(f'classes must map a value to a name, as in "#00ff00" = "crop"; got {key} = {name!r}')
        previous_name = class_names.setdefault(parse_class_key(str(key)), name)
        if previous_name != name:
            raise ValueError(f"classes maps {key} to two names, {previous_name!r} and {name!r}")
    return class_names
