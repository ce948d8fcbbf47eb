import argparse
import collections
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torch import nn

from weedbench import InvalidFileError
from weedbench.models.state_dict import load_state_dict, read_state_dict

STATE = {"0.weight": torch.arange(6.0).view(2, 3), "0.bias": torch.tensor([7.0, 8.0])}
OTHER_STATE = {key: -value for key, value in STATE.items()}
both_formats = pytest.mark.parametrize("is_zip", [True, False], ids=["zip", "legacy"])
recorded_calls = []


class Settings(dict):
    pass


class CallRecorder:
    def __reduce__(self):
        return record_call, ("called",)


def record_call(argument):
    recorded_calls.append(argument)


def add_prefix(prefix):
    return {prefix + key: value for key, value in STATE.items()}


@pytest.fixture
def round_trip(tmp_path):
    def save_and_read(content, is_zip=True):
        torch.save(content, tmp_path / "net.pth", _use_new_zipfile_serialization=is_zip)
        return read_state_dict(tmp_path / "net.pth")

    return save_and_read


@pytest.mark.parametrize(
    "content",
    [
        {"params_ema": STATE},
        {"params_ema": OTHER_STATE, "params": STATE},
        {"params_ema": OTHER_STATE, "model": STATE},
        {"model": {"state_dict": STATE}},
        {"generator": STATE, "loss": torch.tensor(0.5)},
        {**STATE, "epoch": 3},
        add_prefix("_orig_mod."),
        add_prefix("module._orig_mod.module."),
        {key.replace(".", "._orig_mod."): value for key, value in STATE.items()},
    ],
)
def test_read_removes_wrappers(content, round_trip):
    torch.testing.assert_close(round_trip(content), STATE)


def test_read_rejects_several_state_dicts_under_unknown_keys(round_trip):
    with pytest.raises(InvalidFileError, match=r"net\.pth.*several state dicts \(teacher, student\)"):
        round_trip({"teacher": STATE, "student": OTHER_STATE})


@both_formats
def test_read_ignores_objects_beside_weights(is_zip, round_trip, tmp_path):
    extras = [
        np.float64(30.5),
        np.arange(4),
        np.random.RandomState(0),
        argparse.Namespace(output_directory=tmp_path),
        Settings(lr=0.1),
        collections.defaultdict(list, losses=[0.5]),
        range(3),
    ]
    torch.testing.assert_close(round_trip({"extras": extras, "state_dict": STATE}, is_zip), STATE)


@pytest.mark.slow
@both_formats
def test_read_ignores_pickled_optimizer_and_scheduler(is_zip, round_trip):
    network = nn.Sequential(nn.Linear(3, 2))
    optimizer = torch.optim.Adam(network.parameters())
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 10)
    network(torch.ones(3)).sum().backward()
    optimizer.step()
    content = {"network": network.state_dict(), "optimizer": optimizer, "scheduler": scheduler.state_dict()}
    torch.testing.assert_close(round_trip({**content, "warmup": scheduler}, is_zip), network.state_dict())


@both_formats
def test_read_never_calls_pickled_callable(is_zip, round_trip):
    torch.testing.assert_close(round_trip({"hook": CallRecorder(), "model": STATE}, is_zip), STATE)
    assert recorded_calls == []


@both_formats
def test_read_never_imports_pickled_module(is_zip, tmp_path, monkeypatch):
    (tmp_path / "trainer_settings.py").write_text("class Settings: pass")
    monkeypatch.syspath_prepend(tmp_path)
    content = {"settings": __import__("trainer_settings").Settings(), "model": STATE}
    torch.save(content, tmp_path / "net.pth", _use_new_zipfile_serialization=is_zip)
    del sys.modules["trainer_settings"]
    torch.testing.assert_close(read_state_dict(tmp_path / "net.pth"), STATE)
    assert "trainer_settings" not in sys.modules


def test_read_neither_uses_nor_changes_allowlist_of_caller(round_trip):
    with torch.serialization.safe_globals([record_call]):
        expected = set(torch.serialization.get_safe_globals())
        round_trip({"hook": CallRecorder(), "model": STATE})
        assert set(torch.serialization.get_safe_globals()) == expected
    assert recorded_calls == []


def test_read_rejects_whole_pickled_model(round_trip):
    with pytest.raises(InvalidFileError, match=r"whole pickled model.*state_dict\(\)"):
        round_trip(nn.Linear(3, 2))


def test_read_rejects_cyclic_dictionary(round_trip):
    content = {}
    content["model"] = content
    with pytest.raises(InvalidFileError, match="cyclic"):
        round_trip(content)


@pytest.mark.parametrize(
    ("name", "save"), [("model.h5", torch.save), ("model.safetensors", torch.save), ("model.pth", save_file)]
)
def test_read_detects_format_by_content(name, save, tmp_path):
    save(STATE, tmp_path / name)
    torch.testing.assert_close(read_state_dict(tmp_path / name), STATE)


@pytest.mark.parametrize("content", [b"\x89HDF\r\n\x1a\n" + bytes(99), b"version 1\noid sha256:0\n", b"<html></html>"])
def test_read_error_names_file_of_other_format(content, tmp_path):
    (tmp_path / "model.h5").write_bytes(content)
    with pytest.raises(InvalidFileError, match=r"model\.h5.*not a "):
        read_state_dict(tmp_path / "model.h5")


@pytest.mark.parametrize(("file_prefix", "attribute"), [("", "module"), ("net.model.", "model"), ("", "_orig_mod")])
def test_load_replaces_common_prefix(file_prefix, attribute):
    network = nn.ModuleDict({attribute: nn.Sequential(nn.Linear(3, 2))})
    load_state_dict(network, add_prefix(file_prefix), "net.pth")
    torch.testing.assert_close(network[attribute].state_dict(), STATE)
