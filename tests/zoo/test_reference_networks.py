"""The deblurrers and the unpadded U-Net against the authors' implementations, with the same weights."""

import pytest
import torch

import weedbench
from tests.zoo.reference import assert_close, load_reference_case
from weedbench.profiling.operations import count_operations, count_parameters

pytestmark = pytest.mark.slow

DEBLURRERS = {
    "wranet": "wranet",
    "nafnet-width32": "nafnet:local_pooling=false",
    "nafnet-width32-tlc": "nafnet",
    "nafnet-width64": "nafnet:width=64",
    "hinet-gopro": "hinet",
    "mimo-unet": "mimo-unet",
    "mimo-unet-plus": "mimo-unet-plus",
    "mprnet-deblurring": "mprnet",
    "deblurganv2-inception": "deblurganv2",
    "deblurganv2-mobilenet": "deblurganv2:backbone=mobilenet",
}
SEGMENTERS = {"unet-wranet": "unet-wranet"}
COMPONENTS = DEBLURRERS | SEGMENTERS


@pytest.fixture(scope="module", params=COMPONENTS)
def reference_name(request):
    return request.param


@pytest.fixture(scope="module")
def case(reference_name, shared, tmp_path_factory):
    kind = "segmenter" if reference_name in SEGMENTERS else "deblurrer"
    component = COMPONENTS[reference_name]
    return load_reference_case(shared, reference_name, kind, component, tmp_path_factory.mktemp("checkpoint"))


def test_output_matches_reference(case):
    assert case.variants
    for variant in case.variants:
        case.assert_output_matches(case.network, variant)


def test_accelerated_output_matches_reference(case):
    case.assert_output_matches(weedbench.accelerate(case.network, "cpu", "float32"))


def test_parameter_count_matches_reference(case):
    assert count_parameters(case.network) == case.metadata["parameters_used"]


@torch.no_grad()
def test_mac_count_matches_reference(case, reference_name):
    def count_macs(height, width):
        return count_operations(case.network, torch.rand(1, 3, height, width)).macs

    if reference_name in ("mprnet-deblurring", "wranet"):
        # The count is affine in the pixel count, so extrapolation saves 850 GMACs of computation.
        macs_16 = count_macs(16, 16)
        actual = macs_16 + 255 * (count_macs(16, 32) - macs_16)
    else:
        actual = count_macs(256, 256)
    assert actual == case.metadata["macs_256"]


@pytest.mark.parametrize(
    ("name", "output_names"),
    [
        ("hinet-gopro", ["stage1"]),
        ("mimo-unet", ["quarter", "half"]),
        ("mprnet-deblurring", ["stage1", "stage2"]),
    ],
)
@torch.no_grad()
def test_intermediate_outputs_match_reference(name, output_names, shared, tmp_path):
    case = load_reference_case(shared, name, "deblurrer", COMPONENTS[name], tmp_path)
    *intermediate_outputs, _ = case.network.net.train()(case.arrays["input"])
    for actual, output_name in zip(intermediate_outputs, output_names, strict=True):
        assert_close(actual, case.arrays[f"output_{output_name}"])
