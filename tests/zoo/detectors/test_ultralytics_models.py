import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

import weedbench
from weedbench_zoo.detectors.ultralytics_import import import_ultralytics

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not find_spec("ultralytics"), reason="requires the ultralytics extra"),
]


@pytest.fixture(scope="module")
def home_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def probe_report(home_directory):
    environment = {**os.environ, "HOME": str(home_directory), "XDG_CONFIG_HOME": str(home_directory)}
    environment.pop("PYTEST_CURRENT_TEST", None)  # ultralytics disables its telemetry under pytest
    command = [sys.executable, Path(__file__).with_name("ultralytics_probe.py")]
    result = subprocess.run(command, env=environment, cwd=home_directory, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_every_model_family_returns_detections(probe_report):
    assert {tuple(keys) for keys in probe_report["detection_keys"].values()} == {("boxes", "labels", "scores")}


def test_process_wide_settings_are_unchanged(probe_report):
    assert probe_report["changed_settings"] == []


def test_no_network_access_or_installation_is_attempted(probe_report):
    assert probe_report["blocked_events"] == []


def test_telemetry_is_disabled(probe_report):
    assert probe_report["telemetry_enabled"] is False


@pytest.mark.usefixtures("probe_report")
def test_no_file_is_written_to_home_directory(home_directory):
    assert [path for path in home_directory.rglob("*") if path.is_file()] == []


@pytest.fixture(scope="module")
def ultralytics_model():
    return import_ultralytics().nn.tasks.DetectionModel("yolo11n.yaml", nc=2, verbose=False)


def test_ultralytics_state_dict_loads(ultralytics_model, tmp_path):
    torch.save(ultralytics_model.state_dict(), tmp_path / "state.pt")
    detector = weedbench.create("detector", "ultralytics", classes=2, weights=tmp_path / "state.pt")
    torch.testing.assert_close(detector.net.model.state_dict(), ultralytics_model.state_dict())


def test_pickled_ultralytics_model_is_rejected_with_conversion_hint(ultralytics_model, tmp_path):
    torch.save({"model": None, "ema": ultralytics_model, "epoch": 3}, tmp_path / "best.pt")
    with pytest.raises(weedbench.InvalidFileError, match=r"best\.pt.*whole pickled model.*YOLO\(FILE\)\.model"):
        weedbench.create("detector", "ultralytics", classes=2, weights=tmp_path / "best.pt")


@pytest.mark.parametrize("model_name", ["yolo11n-seg", "custom.yaml"])
def test_create_rejects_unknown_detection_model(model_name):
    with pytest.raises(weedbench.WeedbenchError, match="has no detection model"):
        weedbench.create("detector", "ultralytics", model=model_name)
