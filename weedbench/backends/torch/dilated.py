"""A workaround for training in bfloat16 on a CPU.

With channels-last input, oneDNN computes a wrong weight gradient for some dilated convolutions (torch 2.14.1).
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

DILATION_ARGUMENT_INDEX: dict[Callable[..., Any], int] = {torch.conv2d: 5, torch.conv_transpose2d: 7}


class Float32DilatedConvMode(TorchFunctionMode):
    """Runs dilated convolutions in float32. As a function mode, it also intercepts the calls of custom layers."""

    def __torch_function__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        index = DILATION_ARGUMENT_INDEX.get(func)
        if index is None or np.max(args[index] if len(args) > index else kwargs.get("dilation", 1)) == 1:
            return func(*args, **kwargs)
        args, kwargs = tree_map_only(Tensor, Tensor.float, (args, kwargs))
        with torch.autocast("cpu", enabled=False):
            return func(*args, **kwargs)
