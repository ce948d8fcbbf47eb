import pytest
import torch

import weedbench
from weedbench.profiling.operations import count_operations, count_parameters

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def network():
    return weedbench.create("classifier", "darknet19", classes=1000)


def test_parameter_count_matches_darknet(network):
    assert count_parameters(network) == 20_842_376


def test_mac_count_matches_darknet(network):
    assert count_operations(network, torch.rand(1, 3, 224, 224)).macs == 2_790_989_824
