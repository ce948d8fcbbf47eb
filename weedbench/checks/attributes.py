"""Detect misspelt optional attributes, which the harness would silently ignore."""

from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from typing import Any

from weedbench.checks.data_contracts import Check
from weedbench.plugins import protocols

CHECK_NAME = "attribute names"
HINT = "correct the spelling; if the attribute is unrelated, rename it or prefix it with an underscore"
MIN_SIMILARITY = 0.83  # one wrong letter in six
MAX_SHORT_NAME_LENGTH = 4  # too many ordinary words differ from `tile` or `loss` by one letter
ORDINARY_NAMES = {"mid_size", "min_side", "min_sizes", "title"}


def create_attribute_check(find_problems: Callable[[], Iterator[str]]) -> Check:
    return CHECK_NAME, HINT, lambda: "; ".join(find_problems())


def find_network_misspellings(network: Any) -> Iterator[str]:
    """Describe each misspelt attribute of an `nn.Module` and of its submodules."""
    yield from find_misspellings(network, protocols.DetectorAttributes)  # these include NetworkAttributes
    for name, module in network.named_modules():
        yield from find_misspellings(module, protocols.SubmoduleAttributes, prefix=f"{name}." if name else "")


def find_misspellings(instance: object, protocol: type, prefix: str = "") -> Iterator[str]:
    """Describe each attribute of `instance` or its class whose name resembles that of a member of `protocol`."""
    members = _get_public_attributes(protocol)
    members |= {name: None for base in protocol.__mro__ for name in vars(base).get("__annotations__", {})}
    # An nn.Module keeps its layers, parameters and buffers out of `__dict__`, so their names are never reported.
    attributes = _get_public_attributes(type(instance)) | getattr(instance, "__dict__", {})
    for name, value in attributes.items():
        if name in members or name in ORDINARY_NAMES:
            continue
        is_callable = callable(value) or isinstance(value, classmethod | property)
        for member_name, member in members.items():
            if (is_callable or not callable(member)) and _is_similar(name, member_name):
                yield f"unknown attribute {prefix + name!r}; did you mean {member_name!r}?"
                break


def _get_public_attributes(cls: type) -> dict[str, Any]:
    return {
        name: value for base in reversed(cls.__mro__) for name, value in vars(base).items() if not name.startswith("_")
    }


def _is_similar(name: str, member_name: str) -> bool:
    name = name.lower()
    if name[:1] != member_name[0]:  # `win_size` is not a misspelling of `min_size`
        return False
    if sorted(name) == sorted(member_name):
        return True
    if len(member_name) <= MAX_SHORT_NAME_LENGTH:
        # Only a doubled or an undoubled letter counts.
        return set(name) == set(member_name) and abs(len(name) - len(member_name)) == 1
    return SequenceMatcher(None, name, member_name).ratio() >= MIN_SIMILARITY
