import pytest

from tests.golden.store import Entry, GoldenError, check_entry, compute_update, read_entries, write_entries
from tests.golden.values import Approximate

STORED = {"revisions": {"blur example": 2}, "values": {"mean": 1.0}}


def create_entry(revision=2, **values):
    return Entry("blurs/example", {"blur example": revision}, lambda directory: values)


@pytest.mark.parametrize("values", [{"mean": Approximate(1.2, 0.1)}, {"mean": Approximate(float("nan"), 0.1)}, {}])
def test_check_names_revision_to_raise_when_values_change(values, tmp_path):
    with pytest.raises(GoldenError, match=r"raise the revision of blur example \(now 2\)"):
        check_entry(create_entry(**values), STORED, tmp_path)


@pytest.mark.parametrize(
    ("entry", "stored"),
    [(create_entry(3, mean=1.0), STORED), (create_entry(mean=1.0), None), (create_entry(mean=1.0, added=0), STORED)],
    ids=["raised revision", "new entry", "new key"],
)
def test_check_names_command_when_entry_is_outdated(entry, stored, tmp_path):
    with pytest.raises(GoldenError, match=r"Run `python -m tests\.golden 'blurs/example'`"):
        check_entry(entry, stored, tmp_path)


@pytest.mark.parametrize("revision", [1, 2])
def test_update_rejects_changed_values_without_raised_revision(revision, tmp_path):
    with pytest.raises(GoldenError, match="no revision was raised"):
        compute_update(create_entry(revision, mean=1.5), STORED, tmp_path)


def test_update_accepts_changed_values_with_raised_revision(tmp_path):
    update = compute_update(create_entry(3, mean=1.5), STORED, tmp_path)
    assert update == {"revisions": {"blur example": 3}, "values": {"mean": 1.5}}


def test_update_keeps_stored_values_within_tolerance(tmp_path):
    assert compute_update(create_entry(mean=Approximate(1.05, 0.1)), STORED, tmp_path) == STORED


def test_entries_round_trip(tmp_path):
    entries = {"blurs/first": STORED, "blurs/second": STORED, "splits/third": STORED}
    write_entries(entries, tmp_path)
    assert read_entries(tmp_path) == entries
