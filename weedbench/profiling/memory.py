"""Peak memory measurement."""

import weakref
from collections.abc import Callable
from typing import Any

import psutil
import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from weedbench.backends.torch.allocator import release_freed_memory
from weedbench.hardware import CPU_PROVIDER, Hardware


class _StorageTracker(TorchDispatchMode):
    """Tracks the peak total size of the tensor storages that are allocated while it is active."""

    def __init__(self) -> None:
        super().__init__()
        self.bytes_by_address: dict[int, int] = {}
        self.peak_bytes = 0

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = operator(*args, **(kwargs or {}))
        input_addresses = {storage.data_ptr() for storage in _list_storages((args, kwargs))}
        for storage in _list_storages(result):
            address = storage.data_ptr()
            if address not in input_addresses and address not in self.bytes_by_address:
                self.bytes_by_address[address] = storage.nbytes()
                weakref.finalize(storage, self.bytes_by_address.pop, address, None)
        self.peak_bytes = max(self.peak_bytes, sum(self.bytes_by_address.values()))
        return result


def _list_storages(values: Any) -> list[torch.UntypedStorage]:
    return [
        value.untyped_storage() for value in tree_leaves(values) if isinstance(value, Tensor) and not value.is_mkldnn
    ]


def measure_working_bytes(workload: Callable[[], object], hardware: Hardware) -> int | None:
    """Measure the peak memory that `workload` allocates on the device. Return None if it is not measurable."""
    if hardware.provider:
        # ONNX Runtime reports no memory usage. Its arena keeps its allocations, so on a CPU they show in the RSS.
        release_freed_memory()  # reuse of free resident pages would not raise the RSS
        baseline_bytes = psutil.Process().memory_info().rss
        with _StorageTracker() as tracker:
            workload()
        working_bytes = max(psutil.Process().memory_info().rss - baseline_bytes, tracker.peak_bytes)
        return working_bytes if hardware.provider == CPU_PROVIDER else None
    if hardware.is_cuda:
        torch.cuda.reset_peak_memory_stats(hardware.device)
        baseline_bytes = torch.cuda.memory_allocated(hardware.device)
        workload()
        return torch.cuda.max_memory_allocated(hardware.device) - baseline_bytes
    with _StorageTracker() as tracker:
        workload()
    return tracker.peak_bytes


def count_weight_bytes(net: nn.Module) -> int:
    """Count the bytes of the parameters and buffers."""
    return sum(tensor.nbytes for tensor in (*net.parameters(), *net.buffers()))
