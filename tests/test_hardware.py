import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch

import weedbench
from tests.support import files, get_tiny_plugin
from weedbench import WeedbenchError, hardware
from weedbench.hardware import HardwareUnavailableError, resolve_hardware


@pytest.fixture
def mock_gpu(tmp_path, monkeypatch):
    """Simulate a CUDA device without bfloat16, whose board model is in the file `model`."""
    properties = SimpleNamespace(name="Some GPU", major=7, uuid=1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda index: properties)
    monkeypatch.setattr(hardware, "BOARD_MODEL_FILE", tmp_path / "model")


@pytest.mark.parametrize(("native_bfloat16", "expected"), [(True, "bfloat16"), (False, "float32")])
def test_default_precision_depends_on_processor(native_bfloat16, expected, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native_bfloat16)
    assert resolve_hardware("cpu").precision == expected
    assert resolve_hardware("cpu", "float16").training_hardware.precision == expected
    assert resolve_hardware("cpu", "float32").precision == "float32"


@pytest.mark.parametrize(
    ("model_name", "suffix"),
    [
        ("AMD EPYC", " (family 25 model 1)"),
        ("Intel(R) Xeon(R) CPU @ 2.20GHz", " (family 25 model 1)"),
        ("AMD EPYC 7763 64-Core Processor", ""),
    ],
)
def test_generic_cpu_name_includes_family_and_model(model_name, suffix, tmp_path, monkeypatch):
    core_info = f"processor\t: 0\ncpu family\t: 25\nmodel\t\t: 1\nmodel name\t: {model_name}\n\n"
    monkeypatch.setattr(hardware, "CPU_INFO_FILE", files.write_text(tmp_path / "cpuinfo", 2 * core_info))
    assert resolve_hardware("cpu").name == model_name + suffix


def test_arm_cpu_name_lists_its_core_designs(tmp_path, monkeypatch):
    core_info = "processor\t: 0\nCPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x1\nCPU part\t: {}\n\n"
    info = "".join(map(core_info.format, ["0xd0b", "0xd05", "0xd05"]))
    monkeypatch.setattr(hardware, "CPU_INFO_FILE", files.write_text(tmp_path / "cpuinfo", info))
    assert resolve_hardware("cpu").name.endswith("(2 x implementer 0x41 part 0xd05, 1 x implementer 0x41 part 0xd0b)")


def test_apple_cpu_is_named_by_its_brand_string(monkeypatch):
    outputs = {"machdep.cpu.brand_string": "Apple M2 Pro\n"}
    monkeypatch.setattr(hardware.platform, "system", lambda: "Darwin")
    monkeypatch.setattr(subprocess, "check_output", lambda command, text: outputs[command[-1]])
    assert resolve_hardware("cpu").name == "Apple M2 Pro"


@pytest.mark.slow
def test_tf32_is_disabled_and_restored_whichever_api_set_it():
    code = """
from torch import backends
from weedbench.hardware import resolve_hardware

def read_state():
    state = [backend.fp32_precision for backend in (backends, backends.cudnn, *operators)]
    for backend in (backends.cudnn, backends.cuda.matmul):
        try:
            state.append(backend.allow_tf32)
        except RuntimeError:
            state.append("unreadable")
    return state

operators = (backends.cudnn.conv, backends.cudnn.rnn, backends.cuda.matmul)
with resolve_hardware("cpu").disable_tf32(), backends.cudnn.flags(enabled=False):
    pass
for backend, name, value in [
    (backends.cudnn, "allow_tf32", True),
    (backends.cudnn.conv, "fp32_precision", "ieee"),
    (backends.cudnn, "allow_tf32", False),
    (backends, "fp32_precision", "tf32"),
    (backends, "fp32_precision", "none"),
    (backends.cudnn.conv, "fp32_precision", "tf32"),
    (backends.cuda.matmul, "fp32_precision", "tf32"),
    (backends.cuda.matmul, "allow_tf32", True),
]:
    setattr(backend, name, value)
    expected = read_state()
    with resolve_hardware("cpu").disable_tf32():
        assert "tf32" not in [operator.fp32_precision for operator in operators], (name, value)
    assert read_state() == expected, (name, value)
"""
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stderr  # a subprocess, since torch cannot reset these settings


@pytest.mark.parametrize("profile", ["cuda", "cuda-half", "mps", "jetson"])
def test_gpu_profile_is_rejected_without_gpu(profile, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(HardwareUnavailableError, match=profile):
        resolve_hardware(profile)


def test_hardware_name_is_independent_of_profile_name(tmp_path):
    name = resolve_hardware(files.write_text(tmp_path / "jetson-orin.toml", "threads = 1")).fingerprint["name"]
    assert name == resolve_hardware("cpu-1").fingerprint["name"]
    assert name.endswith(", 1 CPU thread")


def test_default_profile_selects_cuda(mock_gpu):
    expected = {"name": "Some GPU", "device": "cuda", "precision": "float32", "runtime": "torch"}
    assert resolve_hardware().fingerprint == expected


def test_board_profile_is_rejected_on_other_machine(mock_gpu):
    with pytest.raises(HardwareUnavailableError, match="needs a Jetson board"):
        resolve_hardware("jetson")


def test_hardware_name_includes_board_model(mock_gpu, tmp_path):
    files.write_text(tmp_path / "model", "NVIDIA Jetson TX2\0")
    assert resolve_hardware("jetson").name == "NVIDIA Jetson TX2: Some GPU"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("thread = 1", "did you mean 'threads'"),
        ("threads = '2'", "Expected `int.*threads"),
        ("threads = true", "Expected `int.*threads"),
        ("memory_cap_mib = 0", ">= 1.*memory_cap_mib"),
        ("device = 'tpu'", "expected cpu"),
        ("runtime = 'torch'\nprovider = 'CPUExecutionProvider'", "only onnxruntime"),
    ],
)
def test_invalid_profile_is_rejected(content, message, tmp_path):
    with pytest.raises(WeedbenchError, match=f"robot.toml.*{message}"):
        resolve_hardware(files.write_text(tmp_path / "robot.toml", content))


@pytest.mark.slow
def test_memory_cap_fails_only_rows_that_exceed_it(run, tmp_path):
    profile = files.write_text(tmp_path / "small.toml", "memory_cap_mib = 2")
    with pytest.raises(weedbench.RowsFailed, match="cap of 2 MiB") as caught:
        run(seg=get_tiny_plugin("Segmenter", "width=[8,256]"), scheme="sharp-sharp", hardware=profile)
    assert list(caught.value.table.model) == ["tiny.Segmenter"]
