import os
import time

from filelock import FileLock

from tests.support import files
from weedbench.cache.maintenance import list_entries, prune_entries
from weedbench.cache.store import find_entry, get_or_create_entry


def create_entry(cache, stage, idle_days=0):
    def write_output(directory):
        (directory / "output").write_bytes(bytes(2**20))
        return {}

    directory = get_or_create_entry(cache / stage / ("a" * 32), f"{stage} title", write_output).directory
    modification_time = time.time() - idle_days * 86400
    for path in directory.iterdir():
        os.utime(path, (modification_time, modification_time))
    return directory


def test_list_entries_reports_title_size_and_idle_time(tmp_path):
    directory = create_entry(tmp_path, "blur", idle_days=3)
    expected = {"stage": "blur", "what": "blur title", "mib": 1.0, "idle_days": 3.0, "folder": str(directory)}
    assert list_entries(tmp_path) == [expected]


def test_prune_removes_only_idle_entries(tmp_path):
    create_entry(tmp_path, "blur", idle_days=10)
    create_entry(tmp_path, "train", idle_days=1)
    assert [entry["stage"] for entry in prune_entries(tmp_path, 5, ())] == ["blur"]
    assert [entry["stage"] for entry in list_entries(tmp_path)] == ["train"]


def test_reading_entry_resets_idle_time(tmp_path):
    find_entry(create_entry(tmp_path, "blur", idle_days=10))
    assert prune_entries(tmp_path, 5, ()) == []


def test_prune_skips_locked_entry(tmp_path):
    with FileLock(create_entry(tmp_path, "blur").with_suffix(".lock")):
        assert prune_entries(tmp_path, 0, ()) == []


def test_prune_keeps_user_directory(tmp_path):
    path = files.write_text(tmp_path / "images" / ("b" * 32) / "notes.txt", "")
    prune_entries(tmp_path, 0, ())
    assert path.exists()


def test_prune_command_removes_only_selected_stage(tmp_path, cli):
    create_entry(tmp_path, "blur")
    create_entry(tmp_path, "train")
    cli("cache", "prune", "--stage", "blur", "--cache", tmp_path)
    assert [row["stage"] for row in cli("cache", "list", "--cache", tmp_path, "--json")] == ["train"]


def test_prune_command_requires_selection(tmp_path, cli):
    directory = create_entry(tmp_path, "blur")
    assert "--older-than" in cli("cache", "prune", "--cache", tmp_path, status=2)
    assert directory.exists()
