import pytest

from tests.support import files
from weedbench import WeedbenchError
from weedbench.hardware import HardwareUnavailableError, resolve_hardware


def test_unavailable_provider_is_reported_with_available_ones(tmp_path):
    profile = files.write_text(tmp_path / "robot.toml", 'provider = "AbacusExecutionProvider"')
    with pytest.raises(HardwareUnavailableError, match="CPUExecutionProvider"):
        resolve_hardware(profile)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('runtime = "onnxruntime"\nprecision = "bfloat16"', "float32 or int8"),
        ('runtime = "torch"\nprecision = "int8"', "not int8"),
        ('runtime = "tvm"', "tvm"),
    ],
)
def test_invalid_runtime_or_precision_is_rejected(content, message, tmp_path):
    with pytest.raises(WeedbenchError, match=message):
        resolve_hardware(files.write_text(tmp_path / "robot.toml", content))
