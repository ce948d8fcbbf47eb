"""Golden entries, their JSON files, and the rule that ties their values to revisions."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tests.golden.values import add_new_keys, find_differences, serialize_value

EXPECTED_DIRECTORY = Path(__file__).with_name("expected")


class GoldenError(AssertionError):
    """An entry disagrees with what is stored."""


@dataclass(frozen=True)
class Entry:
    name: str  # "KIND/...", stored in KIND.json
    revisions: dict[str, int]  # raising any one of them permits new values
    compute: Callable[[Path], dict]  # receives a temporary directory that all entries share
    slow: bool = False
    required_module: str | None = None  # of an optional dependency


def read_entries(directory=EXPECTED_DIRECTORY):
    entries = {}
    for path in sorted(directory.glob("*.json")):
        entries |= json.loads(path.read_text("utf-8"))
    return entries


def write_entries(entries, directory=EXPECTED_DIRECTORY):
    lines_by_kind = {path.stem: [] for path in directory.glob("*.json")}
    for name, stored in sorted(entries.items()):
        line = f"{json.dumps(name)}: {json.dumps(stored, allow_nan=False)}"
        lines_by_kind.setdefault(name.partition("/")[0], []).append(line)
    for kind, lines in lines_by_kind.items():
        (directory / f"{kind}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


def format_command(entry):
    return f"`python -m tests.golden '{entry.name}'`"


def compute_update(entry, stored, directory):
    """Compute what to store for `entry`. Raise GoldenError if its values changed and no revision was raised."""
    actual = entry.compute(directory)
    if stored is None:
        return {"revisions": entry.revisions, "values": serialize_value(actual)}
    differences = find_differences(actual, stored["values"])
    if not differences:  # keep the stored numbers, so that rounding errors cause no diff
        return {"revisions": entry.revisions, "values": add_new_keys(actual, stored["values"])}
    if any(revision > stored["revisions"].get(owner, 1) for owner, revision in entry.revisions.items()):
        return {"revisions": entry.revisions, "values": serialize_value(actual)}
    owners = " or ".join(f"{owner} (now {revision})" for owner, revision in entry.revisions.items())
    raise GoldenError(
        f"{entry.name} changed, but no revision was raised:\n  " + "\n  ".join(differences) + "\n"
        f"If the change is intended, raise the revision of {owners}, then run {format_command(entry)}."
    )


def check_entry(entry, stored, directory):
    """Raise GoldenError unless `stored` has the current revisions and values of `entry`."""
    if stored is None:
        raise GoldenError(f"{entry.name} has no stored values. Run {format_command(entry)}.")
    if stored["revisions"] != entry.revisions:
        raise GoldenError(
            f"{entry.name} is stored for the revisions {stored['revisions']}, but they are now {entry.revisions}. "
            f"Run {format_command(entry)}."
        )
    if compute_update(entry, stored, directory) != stored:
        raise GoldenError(f"{entry.name} has new keys, which need no new revision. Run {format_command(entry)}.")
