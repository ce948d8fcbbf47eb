"""Matching of class names between checkpoints, predictions and datasets."""

from collections.abc import Sequence

from weedbench.data.annotations import normalize_name
from weedbench.data.class_roles import infer_role


def match_class_names(names: Sequence[str], classes: Sequence[str], roles: Sequence[str]) -> list[int | None]:
    """Return the index in `classes` of each name, or None where there is no single match.

    Names match exactly or, failing that, regardless of case. A usual name of the background also matches the one class
    whose role is "background".
    """

    def match_name(name: str) -> int | None:
        if name in classes:
            return classes.index(name)
        matches = [index for index, other in enumerate(classes) if normalize_name(other) == normalize_name(name)]
        if not matches and infer_role(name) == "background":
            matches = [
                index for index, role in enumerate(roles) if role == "background" and classes[index] not in names
            ]
        return matches[0] if len(matches) == 1 else None

    return [match_name(name) for name in names]
