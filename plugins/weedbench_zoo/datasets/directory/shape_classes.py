"""The classes of a box or polygon dataset, after the `classes` setting has renamed, merged and ordered them."""

import unicodedata
from collections.abc import Mapping
from typing import Any

from weedbench import IGNORE, InvalidFileError
from weedbench_zoo.datasets.directory.class_mapping import IGNORE_CLASS_NAME, index_classes, parse_class_key
from weedbench_zoo.datasets.directory.layout import Layout

BACKGROUND_CLASS_NAME = "background"
# LabelMe's reserved labels, which its converters also write to other formats.
BACKGROUND_LABEL = "_background_"
IGNORE_LABEL = "__ignore__"


def resolve_classes(
    layout: Layout, class_names: Mapping[Any, str], keys_by_id: Mapping[Any, Any], has_masks: bool
) -> tuple[list[str], dict[Any, int]]:
    """Return the classes, and the class index of each key of `class_names`.

    Args:
        layout: The dataset's files and settings.
        class_names: The name that the label files give each class key.
        keys_by_id: The class key of each further id by which the `classes` setting may refer to a class.
        has_masks: Whether class 0 is the background.
    """
    first_forms: dict[str, str] = {}  # names that differ only in their Unicode normalization form are one class
    class_names = {
        key: first_forms.setdefault(unicodedata.normalize("NFC", name), name) for key, name in class_names.items()
    }
    # Earlier aliases take precedence. The settings parse a numeric name as an integer.
    ids_by_key = {key: class_id for class_id, key in keys_by_id.items()}
    aliases = {
        key: [key, name, parse_class_key(unicodedata.normalize("NFC", name)), ids_by_key.get(key)]
        for key, name in class_names.items()
    }
    names_by_alias = {alias: name for key, name in class_names.items() for alias in aliases[key]}
    overrides = _select_overrides(layout, names_by_alias, has_masks)

    background = overrides.get(BACKGROUND_CLASS_NAME, overrides.get(BACKGROUND_LABEL, BACKGROUND_CLASS_NAME))
    if has_masks and background == IGNORE_CLASS_NAME:
        cause = 'the background of polygons cannot be "ignore"; give it a class name in [classes]'
        raise InvalidFileError(layout.root, cause)
    names = {}
    for key, name in class_names.items():
        if name == BACKGROUND_LABEL:
            names[key] = background if has_masks else IGNORE_CLASS_NAME
            continue
        default_name = IGNORE_CLASS_NAME if name == IGNORE_LABEL else name
        names[key] = next((overrides[alias] for alias in aliases[key] if alias in overrides), default_name)
        if not names[key]:
            layout.add_error(layout.root, f"the class {key!r} has an empty name; name it in the label files")

    classes, _ = index_classes(names, background if has_masks else None)
    if len(classes) > IGNORE:
        raise InvalidFileError(layout.root, f"has {len(classes)} classes; merge them to at most {IGNORE} in [classes]")
    # The classes that the setting names take its order. The others, and the background, keep their index.
    movable_classes = classes[1:] if has_masks else classes
    declared = [name for name in dict.fromkeys(layout.settings.classes.values()) if name in movable_classes]
    declared_order = iter(declared)
    classes = [next(declared_order) if name in declared else name for name in classes]
    return classes, {key: IGNORE if name == IGNORE_CLASS_NAME else classes.index(name) for key, name in names.items()}


def _select_overrides(layout: Layout, names_by_alias: Mapping[Any, str], has_masks: bool) -> dict[Any, str]:
    """Return the entries of the `classes` setting that rename a class, and report those that match none."""
    overrides = dict(layout.settings.classes)
    names = set(names_by_alias.values())
    numbered = {key: name for key, name in overrides.items() if isinstance(key, int)}
    renamed = {names_by_alias[key]: name for key, name in numbered.items() if names_by_alias.get(key, name) != name}
    is_position_list = 0 not in names_by_alias and numbered.get(0) in names  # as in classes = ["weed", "crop"]
    if is_position_list and names.issuperset(numbered.values()):
        overrides = {key: name for key, name in overrides.items() if key not in numbered}
    elif renamed and (is_position_list or not renamed.keys().isdisjoint(renamed.values())):
        changes = ", ".join(f"{old_name} to {new_name}" for old_name, new_name in renamed.items())
        cause = f"the numbers in [classes] may be positions or ids; as ids, they rename {changes}"
        layout.add_error(layout.root, f'{cause}. Use names as keys, as in Fat_Hen = "weed"')
    elif has_masks and 0 in overrides and 0 not in names_by_alias:
        overrides.setdefault(BACKGROUND_CLASS_NAME, overrides.pop(0))

    for key, name in overrides.items():
        is_position = key in numbered and name in names
        if names and not is_position and key not in (*names_by_alias, BACKGROUND_CLASS_NAME, BACKGROUND_LABEL):
            cause = f"the key {key!r} in [classes] matches no class; the label files have {', '.join(sorted(names))}"
            layout.add_warning(layout.root, cause)
    return overrides
