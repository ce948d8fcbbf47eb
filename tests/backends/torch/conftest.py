import pytest
import torch


@pytest.fixture(autouse=True)
def _seed_torch():
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield
