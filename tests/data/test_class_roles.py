import pytest

from weedbench import WeedbenchError
from weedbench.data.class_roles import resolve_class_roles


@pytest.mark.parametrize(
    ("role", "names"),
    [
        ("weed", ["weed", "WEEDS", "Common Chickweed", "knotweed", "grass_weed", "weed (not crop)"]),
        ("crop", ["maize", "crop_not_weed", "non-weed", "NonWeed", "nonweed", "no weeds", "weed_free", "groundnut"]),
        ("background", ["Soil", "_background_"]),
    ],
)
def test_default_role_follows_name(role, names):
    assert resolve_class_roles(names, {}, has_masks=False) == [role] * len(names)


def test_declared_role_overrides_name():
    assert resolve_class_roles(["seaweed", "dock"], {"seaweed": "crop", "dock": "weed"}, False) == ["crop", "weed"]


@pytest.mark.parametrize(("roles", "message"), [({"dok": "weed"}, "'dok'"), ({"dock": "pest"}, "'pest'")])
def test_invalid_declaration_is_rejected(roles, message):
    with pytest.raises(WeedbenchError, match=message):
        resolve_class_roles(["dock"], roles, has_masks=False)
