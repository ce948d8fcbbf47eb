"""Run on the profile named by `pytest --hardware NAME`. tox has an environment for each."""

import pytest
import torch

import weedbench
from weedbench.hardware import HardwareUnavailableError, resolve_hardware

pytestmark = pytest.mark.slow


@pytest.fixture
def profile(request):
    name = request.config.getoption("--hardware")
    try:
        resolve_hardware(name)
    except HardwareUnavailableError as error:
        pytest.skip(str(error))
    return name


def test_operators_match_cpu(profile):
    assert weedbench.doctor(profile).query("not passed").problem.tolist() == []


def test_accelerated_network_matches_cpu(profile):
    torch.manual_seed(0)
    net = weedbench.create("deblurrer", "wranet", width=32)
    image = torch.rand(1, 3, 45, 61)
    assert -10 * (weedbench.accelerate(net, profile)(image) - net(image)).square().mean().log10() > 45


def test_run_records_hardware(profile, run):
    table = run(
        deblur="wranet:width=8,crop=16",
        seg="unet:width=4",
        scheme="restored-restored",
        hardware=profile,
        precision="auto",
    )
    assert table.hardware[0] == resolve_hardware(profile).fingerprint["name"]
    assert table.gpu_memory_mib.notna()[0] == resolve_hardware(profile).is_gpu


def test_profile_reports_parameters_operations_and_memory(profile, cli):
    rows = cli("profile", "--deblur", "wranet", "--seg", "unet", "--size", "64x64", "--hardware", profile, "--json")
    print(*rows, sep="\n")
    pipeline, wranet, unet = rows
    assert (wranet["params"], wranet["macs"], unet["params"]) == (3_300_689, 92_468_674_560 / 16, 31_043_651)
    assert pipeline["flops"] == 2 * (wranet["macs"] + unet["macs"])
    assert "instance_norm" in wranet["uncounted"]
    assert (pipeline["gpu_memory_mib"] or pipeline["peak_memory_mib"]) > 4 * pipeline["params"] / 2**20
