from importlib.util import find_spec

import pytest

from tests.golden.catalog import list_entries
from tests.golden.revisions import get_stage_revisions
from tests.golden.store import check_entry, read_entries

ENTRIES = list_entries()
STORED = read_entries()


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("golden")


@pytest.mark.parametrize(
    "entry", [pytest.param(entry, id=entry.name, marks=[pytest.mark.slow] if entry.slow else []) for entry in ENTRIES]
)
def test_entry_matches_stored_values(entry, directory):
    if entry.required_module and not find_spec(entry.required_module):
        pytest.skip(f"{entry.required_module} is not installed")
    check_entry(entry, STORED.get(entry.name), directory)


def test_no_stored_entry_is_obsolete():
    obsolete = STORED.keys() - {entry.name for entry in ENTRIES}
    assert not obsolete, "run `python -m tests.golden` to remove them"


def test_every_stage_revision_governs_an_entry():
    owners = {owner for entry in ENTRIES for owner in entry.revisions}
    assert {f"stage {name}" for name in get_stage_revisions()} <= owners
