"""The role of each class: background, crop or weed."""

import re
from collections.abc import Mapping, Sequence

from weedbench.errors import WeedbenchError, create_unknown_name_error

CLASS_ROLES = ("background", "crop", "weed")
BACKGROUND_PATTERN = r"(bare )?(soil|ground)|background|bg"
NEGATED_WEED_PATTERN = r"\b(not|non|no|without)( a)? ?weeds?|weeds? ?(free|less)\b"


def resolve_class_roles(classes: Sequence[str], declared_roles: Mapping[str, str], has_masks: bool) -> list[str]:
    """Return each class's declared role, or else the role that its name indicates, or else "crop".

    With `has_masks`, class 0 is the background if neither its own name nor another class indicates otherwise.
    """
    for name, role in declared_roles.items():
        if name not in classes:
            raise WeedbenchError(f"class_roles: {create_unknown_name_error('class', name, classes)}")
        if role not in CLASS_ROLES:
            raise WeedbenchError(f"class_roles: {name!r} must be one of {', '.join(CLASS_ROLES)}, not {role!r}")
    roles = [declared_roles.get(name) or infer_role(name) for name in classes]
    if has_masks and roles and roles[0] is None and "background" not in roles:
        roles[0] = "background"
    return [role or "crop" for role in roles]


def infer_role(class_name: str) -> str | None:
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", class_name)).lower()
    if re.fullmatch(BACKGROUND_PATTERN, words):
        return "background"
    if "weed" in re.sub(NEGATED_WEED_PATTERN, "", words):
        return "weed"
    return "crop" if words in ("crop", "crops") else None
