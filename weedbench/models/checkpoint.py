"""The checkpoints that weedbench writes: safetensors files with metadata."""

import json
from collections.abc import Mapping
from pathlib import Path

import msgspec
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from weedbench.errors import InvalidFileError
from weedbench.models.input_geometry import InputGeometry
from weedbench.models.state_dict import is_safetensors_file, load_state_dict, read_state_dict
from weedbench.utils.band_names import RGB_BANDS
from weedbench.utils.files import write_atomically
from weedbench.utils.validation import validate_model

CHECKPOINT_FORMAT = 2
METADATA_KEY = "weedbench"


class CheckpointMetadata(msgspec.Struct, kw_only=True, frozen=True):
    """The metadata in the header of a checkpoint that weedbench wrote.

    Attributes:
        format: The version of the checkpoint format.
        framing: The input geometry that the network was trained with.
        classes: The class names in output order; None if the network predicts no classes.
        lr_shares: Learning rate multipliers by submodule name.
        frozen: The names of the parameters that are not trained.
        budget: The label of the budget that trained the weights; None if it is unknown.
        training_images: The signature of each training and validation image, by its digest; None if they are unknown.
        bit_depth: The number of bits that those images used, if their files have 16.
        bands: The names of the input channels. The file omits them for RGB.
    """

    format: int = CHECKPOINT_FORMAT
    framing: InputGeometry = InputGeometry()
    classes: list[str] | None = None
    lr_shares: dict[str, int | float] = {}
    frozen: list[str] = []
    budget: str | None = None
    training_images: dict[str, str] | None = None
    bit_depth: int | None = None
    bands: tuple[str, ...] = RGB_BANDS


def save_weights(path: Path, state: Mapping[str, Tensor], metadata: CheckpointMetadata) -> None:
    """Write a safetensors file atomically."""
    tensors = {key: value.cpu().clone(memory_format=torch.contiguous_format) for key, value in state.items()}
    fields = msgspec.structs.asdict(metadata)
    if metadata.bands == RGB_BANDS:
        del fields["bands"]
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(save(tensors, {METADATA_KEY: msgspec.json.encode(fields, order="sorted").decode()}))


def convert_to_float16(path: Path) -> None:
    """Rewrite a checkpoint that weedbench wrote at half its size, with the same metadata.

    Vectors keep their precision: they are small, and a normalization's variance can underflow in float16.
    """
    metadata = read_metadata(path)
    if metadata is None:
        raise InvalidFileError(path, "not a checkpoint that weedbench wrote")
    state = load_file(path)
    for key, tensor in state.items():
        if tensor.is_floating_point() and tensor.dim() > 1:
            state[key] = tensor.half()
            if not state[key].isfinite().all():
                raise InvalidFileError(path, f"{key} exceeds the range of float16")
    save_weights(path, state, metadata)


def read_metadata(path: Path) -> CheckpointMetadata | None:
    """Read and validate a checkpoint's metadata. Return None if weedbench did not write the file."""
    if not is_safetensors_file(path):
        return None
    try:
        with safe_open(path, "pt") as file:
            header = file.metadata() or {}
        if METADATA_KEY not in header:
            return None
        fields = json.loads(header[METADATA_KEY])
    except (SafetensorError, ValueError, RecursionError) as error:
        raise InvalidFileError(path, f"the checkpoint metadata is not readable ({error})") from error
    match fields:
        case {"format": int(version)} if version > CHECKPOINT_FORMAT:
            raise InvalidFileError(path, f"checkpoint format {version} needs a newer weedbench")
    return validate_model(fields, CheckpointMetadata, path)


def load_weights(net: nn.Module, path: Path) -> None:
    """Load a checkpoint file, through the network's `read_checkpoint` and `translate_checkpoint` if it has them."""
    read_checkpoint = getattr(net, "read_checkpoint", None)
    state = read_checkpoint(path) if read_checkpoint else None
    if not state:
        state = read_state_dict(path)
    translate_checkpoint = getattr(net, "translate_checkpoint", None)
    if translate_checkpoint and state.keys() != net.state_dict().keys():
        state = translate_checkpoint(state)
    load_state_dict(net, state, path)
