import torch

from weedbench.hardware import resolve_hardware
from weedbench.profiling.memory import measure_working_bytes


def test_peak_memory_counts_simultaneously_live_tensors():
    def allocate_tensors():
        for _ in range(3):
            (torch.ones(2**20) + 1).view(2, -1).add_(1)

    assert measure_working_bytes(allocate_tensors, resolve_hardware("cpu")) == 2 * 4 * 2**20
