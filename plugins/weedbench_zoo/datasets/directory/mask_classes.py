"""Files in which an export names its own mask values."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from weedbench import IGNORE, InvalidFileError, normalize_name, read_text_file
from weedbench_zoo.datasets.directory.class_mapping import IGNORE_CLASS_NAME, ClassKey, parse_class_key
from weedbench_zoo.datasets.directory.layout import Layout
from weedbench_zoo.datasets.directory.tables import read_table

RESERVED_NAMES = {"_background_": "background", "__background__": "background", "__ignore__": IGNORE_CLASS_NAME}
BACKGROUND_PATTERN = re.compile(r"background|bg|(bare[ _-])?(soil|ground)", re.IGNORECASE)
VOC_VOID_COLOR = (224, 224, 192)
TOML_HINT = "correct it, or declare the mask values under [classes] in a TOML file"

Entries = Iterator[tuple[ClassKey, str]]


def read_mask_classes(layout: Layout) -> dict[ClassKey, str]:
    """Return the class name of each mask value that the dataset's files declare, with the background first."""
    class_names: dict[ClassKey, str] = {}
    for path in layout.non_image_files:
        for pattern, parse_file in PARSERS.items():
            if re.fullmatch(pattern, normalize_name(path.name)):
                for value, name in parse_file(path):
                    layout.read_files.add(path)
                    name = RESERVED_NAMES.get(name, name)
                    if class_names.setdefault(value, name) != name:
                        cause = f"the mask value {value} is declared as both {class_names[value]!r} and {name!r}"
                        raise InvalidFileError(path, f"{cause}; {TOML_HINT}")
    if any(path.name == "labelmap.txt" for path in layout.read_files):
        class_names.setdefault(VOC_VOID_COLOR, IGNORE_CLASS_NAME)
    return dict(sorted(class_names.items(), key=lambda entry: not BACKGROUND_PATTERN.fullmatch(entry[1])))


def _parse_table(path: Path) -> Entries:
    """Parse Roboflow's columns "Pixel Value, Class", or the columns "name, r, g, b" in any order."""
    column_indices: dict[str, int] = {}
    for line_number, row in read_table(path).items():
        if not column_indices:
            column_indices = _parse_header(row)
            continue
        cells = {column: row[index] if index < len(row) else "" for column, index in column_indices.items()}
        name = cells.pop("name")
        value = parse_class_key(",".join(cells.values()))
        if isinstance(value, str) or not name:
            raise InvalidFileError(path, f"expected a class name and a mask value; {TOML_HINT}", line_number)
        yield value, name


def _parse_header(row: list[str]) -> dict[str, int]:
    """Return the indices of the name column and the value columns, or nothing if `row` is not such a header."""
    name_pattern = r"(class|label)([ _]?names?)?|name"
    for patterns in (
        {"name": name_pattern, "red": "r|red", "green": "g|green", "blue": "b|blue"},
        {"name": name_pattern, "value": r"(pixel[ _]?)?value"},
    ):
        indices = {
            column: index
            for column, pattern in patterns.items()
            for index, cell in enumerate(row)
            if re.fullmatch(pattern, cell, re.IGNORECASE)
        }
        if len(indices) == len(patterns):
            return indices
    return {}


def _parse_color_lines(path: Path) -> Entries:
    """Parse CVAT's lines "name:r,g,b::" (labelmap.txt) or "r g b name" (label_colors.txt)."""
    for line in map(str.strip, read_text_file(path).splitlines()):
        match = re.fullmatch(r"(?P<name>[^#].*?):(?P<color>\d+, ?\d+, ?\d+)(:.*)?", line)
        if match := match or re.fullmatch(r"(?P<color>\d+\s+\d+\s+\d+)\s+(?P<name>.+)", line):
            yield parse_class_key(" ".join(match["color"].split())), match["name"]


def _parse_name_lines(path: Path) -> Entries:
    """Parse LabelMe's list of names. A list that does not start with the background could count from 0 or from 1."""
    names = [line.strip() for line in read_text_file(path).strip().splitlines() if line.strip() != "__ignore__"]
    if names and all(names) and BACKGROUND_PATTERN.fullmatch(RESERVED_NAMES.get(names[0], names[0])):
        yield from enumerate(names)
        yield IGNORE, IGNORE_CLASS_NAME


PARSERS: dict[str, Callable[[Path], Entries]] = {
    r".*class.*\.[ct]sv": _parse_table,
    r"(labelmap|label_colou?rs)\.txt": _parse_color_lines,
    r"(class_names|label_names|classes|labels)\.txt": _parse_name_lines,
}
