"""Mappings from the keys in label files to class names and class indices."""

import re
from collections.abc import Mapping
from typing import Any

from weedbench import IGNORE

IGNORE_CLASS_NAME = "ignore"

ClassKey = int | str | tuple[int, int, int]
"""How a label file identifies a class: by number, name or RGB color."""


def parse_class_key(text: str) -> ClassKey:
    """Parse "#00ff00", "0,255,0" or "rgb(0, 255, 0)" as a color, and an integer as a number. Other text is a name."""
    if match := re.fullmatch(r"#([0-9a-fA-F]{6})", text):
        red, green, blue = bytes.fromhex(match[1])
        return red, green, blue
    if match := re.fullmatch(r"(?:rgb)?[(\[]?\s*(\d{1,18})[, ]+(\d{1,18})[, ]+(\d{1,18})\s*[)\]]?", text):
        return int(match[1]), int(match[2]), int(match[3])
    return int(text) if re.fullmatch(r"-?\d{1,18}", text) else text


def index_classes(class_names: Mapping[Any, str], background: str | None = None) -> tuple[list[str], dict[Any, int]]:
    """Return the classes in order of first occurrence, after any `background`, and the class index of each key."""
    names = [name for name in class_names.values() if name != IGNORE_CLASS_NAME]
    if background:
        names.insert(0, background)
    classes = list(dict.fromkeys(names))
    indices = {key: IGNORE if name == IGNORE_CLASS_NAME else classes.index(name) for key, name in class_names.items()}
    return classes, indices
