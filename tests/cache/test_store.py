import pytest

from weedbench.cache.store import (
    find_entry,
    get_cache_directory,
    get_or_create_entry,
    is_entry_locked,
    read_checksummed,
    write_checksummed,
)


def write_output(directory):
    (directory / "output.txt").write_text("original")
    return {"score": 1}


def test_explicit_cache_directory_overrides_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("WEEDBENCH_CACHE", str(tmp_path / "environment"))
    assert get_cache_directory() == tmp_path / "environment"
    assert get_cache_directory(tmp_path / "explicit") == tmp_path / "explicit"


@pytest.mark.parametrize("replacement", ['"modified"', '"unterminated'])
def test_read_checksummed_returns_none_for_corrupt_file(replacement, tmp_path):
    path = tmp_path / "value.json"
    write_checksummed(path, "original")
    assert read_checksummed(path) == "original"
    path.write_text(path.read_text().replace('"original"', replacement))
    assert read_checksummed(path) is None


def test_complete_entry_is_not_recomputed(tmp_path):
    expected = get_or_create_entry(tmp_path / "key", "title", write_output)
    assert get_or_create_entry(tmp_path / "key", "title", lambda directory: {"score": 2}) == expected


def test_corrupt_entry_is_recomputed(tmp_path):
    directory = get_or_create_entry(tmp_path / "key", "title", write_output).directory
    (directory / "output.txt").write_text("modified")
    assert find_entry(directory) is None
    get_or_create_entry(directory, "title", write_output)
    assert (directory / "output.txt").read_text() == "original"


def test_interrupted_computation_resumes_from_hidden_files(tmp_path):
    def write_checkpoint_and_fail(directory):
        (directory / ".checkpoint").write_text("step 3")
        raise RuntimeError("interrupted")

    with pytest.raises(RuntimeError):
        get_or_create_entry(tmp_path / "key", "title", write_checkpoint_and_fail)
    assert find_entry(tmp_path / "key") is None
    entry = get_or_create_entry(tmp_path / "key", "title", lambda path: {"start": (path / ".checkpoint").read_text()})
    assert entry.result == {"start": "step 3"}
    assert not (entry.directory / ".checkpoint").exists()


def test_entry_is_locked_only_during_its_computation(tmp_path):
    directory = tmp_path / "entry"
    entry = get_or_create_entry(directory, "title", lambda _: {"is_locked": is_entry_locked(directory)})
    assert (entry.result["is_locked"], is_entry_locked(directory)) == (True, False)
