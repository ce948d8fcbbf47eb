import pytest

from tests.support import files

pytestmark = pytest.mark.slow


@pytest.fixture
def cache_command(run, cli, tmp_path):
    """Fill a cache, and return a function that runs a `weedbench cache` command on it."""
    run(deblur="unsharp")
    return lambda *arguments: cli("cache", *arguments, "--cache", tmp_path / "cache", "--json")


def test_cache_list_shows_computed_stages(cache_command, run):
    actual = [(row["stage"], row["what"]) for row in cache_command("list")]
    assert sorted(actual) == sorted((stage.name, stage.title) for stage in run.stages)


def test_cache_prune_keeps_recently_used_entries(cache_command):
    assert cache_command("prune", "--older-than", 1) == []


def test_cache_prune_removes_only_named_stage(cache_command, run):
    assert {row["stage"] for row in cache_command("prune", "--stage", "restore")} == {"restore"}
    assert {row["stage"] for row in cache_command("list")} == set(run.stage_names) - {"restore"}


def test_cache_prune_all_keeps_user_files(cache_command, tmp_path):
    user_file = files.write_text(tmp_path / "cache/train" / ("a" * 32) / "user.txt", "not a cache entry")
    cache_command("prune", "--all")
    assert cache_command("list") == []
    assert user_file.exists()
