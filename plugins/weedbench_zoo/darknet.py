"""Darknet's convolutional block, and the reader of its `.weights` files."""

import struct
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from weedbench import InvalidFileError
from weedbench_zoo.layers import create_conv_block

BATCH_NORM_FIELDS = ("bias", "weight", "running_mean", "running_var")  # in file order


def create_darknet_block(
    in_channels: int, out_channels: int, kernel_size: int, stride: int = 1, mish: bool = False
) -> nn.Sequential:
    """Create a convolution with batch norm, followed by Mish or leaky ReLU."""
    activation = nn.Mish() if mish else nn.LeakyReLU(0.1, inplace=True)
    return create_conv_block(in_channels, out_channels, kernel_size, stride, activation=activation)


def _read_version(path: Path) -> tuple[int, int]:
    with path.open("rb") as file:
        return struct.unpack("<2i", file.read(8).ljust(8))


def _read_header_size(path: Path) -> int:
    """Return the header size in bytes. Format 0.2 widened the count of training images to 64 bits."""
    major, minor = _read_version(path)
    return 20 if 10 * major + minor >= 2 else 16


class DarknetModule(nn.Module):
    """A network that reads `.weights` files. Subclasses register their convolutions in the order of Darknet's cfg."""

    def read_checkpoint(self, path: Path) -> dict[str, Tensor] | None:
        """Return the state dict in a Darknet file, whatever its suffix, or None for any other file type."""
        state = self.state_dict()
        keys = self._list_keys_in_file_order()
        element_counts = [state[key].numel() for key in keys]
        header_size = _read_header_size(path)

        # The file stores no names or shapes, so its size is all that can be validated.
        actual_size = path.stat().st_size
        expected_size = header_size + 4 * sum(element_counts)
        if actual_size != expected_size:
            if _read_version(path)[0] != 0:  # Darknet writes major version 0; no other checkpoint starts with zeros
                return None
            raise InvalidFileError(
                path, f"{actual_size:,} bytes, but this network and class count require {expected_size:,}"
            )
        tensors = torch.from_numpy(np.fromfile(path, "<f4", offset=header_size)).split(element_counts)
        return state | {key: tensor.view(state[key].shape) for key, tensor in zip(keys, tensors, strict=True)}

    def _list_keys_in_file_order(self) -> list[str]:
        keys = []
        for name, module in self.named_modules():
            if not isinstance(module, nn.Conv2d):
                continue
            if module.bias is None:
                block_name = name.rpartition(".")[0]
                keys += [f"{block_name}.1.{field}" for field in BATCH_NORM_FIELDS]
            else:
                keys.append(f"{name}.bias")
            keys.append(f"{name}.weight")
        return keys
