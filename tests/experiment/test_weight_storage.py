"""Trained weights are results: they are kept with the records, and outlive the cache."""

import shutil
import subprocess

import pytest

from tests.experiment.helpers import SEGMENTER, read_records
from weedbench.cache.maintenance import prune_entries
from weedbench.training.trainer import Trainer
from weedbench.utils.hashing import hash_file

pytestmark = pytest.mark.slow


@pytest.fixture
def checksum(run, tmp_path):
    """Record one row, and return the checksum of its weights."""
    run(seg=SEGMENTER, scheme="sharp-sharp")
    (record,) = read_records(tmp_path / "out")
    return record.networks["model"].sha256


def test_weights_are_stored_by_checksum(checksum, tmp_path):
    assert hash_file(tmp_path / "out" / "weights" / f"{checksum}.safetensors") == checksum


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_git_ignores_the_weights(checksum, tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path / "out"], check=True)
    untracked = subprocess.check_output(["git", "-C", tmp_path / "out", "status", "-s", "-uall"], text=True)
    assert "records/" in untracked
    assert "weights/" not in untracked


def test_new_row_reuses_the_weights_after_the_cache_is_lost(checksum, run, tmp_path, monkeypatch):
    shutil.rmtree(tmp_path / "cache")
    monkeypatch.delattr(Trainer, "write_checkpoint")
    run(seg=SEGMENTER, scheme="sharp-blurred")
    assert [record.networks["model"].sha256 for record in read_records(tmp_path / "out")] == [checksum, checksum]


def test_prune_removes_weights_that_have_a_copy(checksum, tmp_path):
    assert len(prune_entries(tmp_path / "cache", 0, ("train",))) == 1


def test_prune_keeps_the_only_copy_of_weights(checksum, tmp_path):
    shutil.rmtree(tmp_path / "out" / "weights")
    assert prune_entries(tmp_path / "cache", 0, ())
    assert [hash_file(path) for path in (tmp_path / "cache").glob("train/*/*.safetensors")] == [checksum]


def test_repeated_run_saves_weights_that_only_the_cache_holds(checksum, run, tmp_path):
    shutil.rmtree(tmp_path / "out" / "weights")
    run(seg=SEGMENTER, scheme="sharp-sharp")
    assert run.stage_names == []
    assert hash_file(tmp_path / "out" / "weights" / f"{checksum}.safetensors") == checksum
