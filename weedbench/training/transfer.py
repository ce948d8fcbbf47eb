"""Transfer of arrays to the training device."""

from collections.abc import Sequence
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor


def upload_arrays(arrays: Sequence[NDArray[Any]], device: str) -> Tensor:
    """Stack `arrays` on `device` in one copy. Each is padded with trailing zeros to the largest shape."""
    shape = tuple(map(max, zip(*(array.shape for array in arrays), strict=True)))
    is_pinned = torch.device(device).type == "cuda"  # a copy from pageable memory would wait for the queued kernels
    dtype = getattr(torch, arrays[0].dtype.name)
    batch = torch.empty((len(arrays), *shape), dtype=dtype, pin_memory=is_pinned)
    buffer = batch.numpy()
    for index, array in enumerate(arrays):
        if array.shape != shape:
            buffer[index] = 0
        buffer[index, ...][tuple(slice(length) for length in array.shape)] = array
    return batch.to(device, non_blocking=is_pinned)


def dequantize_batch(batch: Tensor) -> Tensor:
    """Convert B x H x W x C uint8 pixels to a channels-last float32 batch in [0, 1], on their device."""
    return batch.permute(0, 3, 1, 2).float().div_(255)
