"""State dicts. Reading never executes pickled code, and loading is all-or-nothing."""

import pickle
import re
from collections.abc import Iterable, Mapping
from itertools import takewhile
from pathlib import Path
from typing import Any

from safetensors.torch import load_file
from torch import Tensor, nn

from weedbench.errors import InvalidFileError, truncate_list
from weedbench.models.torch_files import Placeholder, read_torch_file

# If a file has several state dicts, the first of these keys selects one. Only append, or results change.
WRAPPER_KEYS = ("params", "state_dict", "network", "model", "model_state_dict", "params_ema")
# What DataParallel adds to the start of every key, and what torch.compile adds to any submodule.
PARALLEL_PREFIX = "module."
COMPILED_MODULE_PATTERN = re.compile(r"(?<![^.])_orig_mod\.")
SAVE_HINT = "weedbench never runs pickled code; save only the state dict, with torch.save(network.state_dict(), FILE)"

StateDict = dict[str, Tensor]


def is_safetensors_file(path: Path) -> bool:
    """Return whether the file starts like a safetensors file: an 8-byte length, then a JSON object."""
    with path.open("rb") as file:
        return file.read(9)[8:] == b"{"


def read_state_dict(path: Path) -> StateDict:
    """Read the tensors of a checkpoint, without running any code from it.

    Args:
        path: A safetensors or PyTorch file, with any suffix.

    Returns:
        The tensors by key, without wrapper keys such as `params` and prefixes such as `module.`.

    Raises:
        InvalidFileError: The file is unreadable, or does not hold exactly one state dict.
    """
    try:
        content = load_file(path) if is_safetensors_file(path) else read_torch_file(path)
    except pickle.UnpicklingError as error:
        cause = "not a safetensors file, or a PyTorch file that torch's weights-only loader can read"
        raise InvalidFileError(path, f"{cause}. {SAVE_HINT}") from error
    except Exception as error:  # a corrupt pickle can raise any exception type
        cause = str(error).partition(". ")[0] or "the file is empty or truncated"
        raise InvalidFileError(path, f"not a readable checkpoint ({cause})") from error
    try:
        return _remove_wrapper_prefixes(_select_state_dict(content, path))
    except RecursionError as error:
        raise InvalidFileError(path, f"its dictionaries are cyclic or nested too deeply. {SAVE_HINT}") from error


def _select_state_dict(content: Any, path: Path) -> StateDict:
    """Return the state dict under the first of `WRAPPER_KEYS`, else the only nested one, else the top-level one."""
    entries = content if isinstance(content, Mapping) else {"model": content}
    for key in WRAPPER_KEYS:
        if _contains_tensors(entries.get(key)):
            return _select_state_dict(entries[key], path)
    if any(map(_is_pickled_module, entries.values())) and not any(map(_is_state_dict, entries.values())):
        raise InvalidFileError(
            path,
            f"contains a whole pickled model. {SAVE_HINT}. For a YOLO file that you trust, the network is "
            "YOLO(FILE).model, and the dataset must list its classes in the order of YOLO(FILE).names",
        )
    nested_keys = [key for key, value in entries.items() if _is_state_dict(value)]
    tensors = {key: value for key, value in entries.items() if isinstance(key, str) and isinstance(value, Tensor)}
    if len(nested_keys) > 1:
        names = truncate_list([str(key) for key in nested_keys])
        raise InvalidFileError(path, f"contains several state dicts ({names}); save the one to load in its own file")
    if nested_keys:
        return dict(entries[nested_keys[0]])
    if entries and not tensors:  # a network without parameters has an empty state dict
        if any(entries.get(key) == {} for key in WRAPPER_KEYS):
            return {}
        raise InvalidFileError(path, f"contains no state dict. {SAVE_HINT}")
    return tensors


def _is_state_dict(value: Any) -> bool:
    if not isinstance(value, Mapping) or not value:
        return False
    return all(isinstance(key, str) and isinstance(item, Tensor) for key, item in value.items())


def _contains_tensors(value: Any) -> bool:
    return isinstance(value, Mapping) and any(
        isinstance(item, Tensor) or _contains_tensors(item) for item in value.values()
    )


def _is_pickled_module(value: Any) -> bool:
    return isinstance(value, Placeholder) and isinstance(value.state, dict) and "_modules" in value.state


def _remove_wrapper_prefixes(state: StateDict) -> StateDict:
    state = {COMPILED_MODULE_PATTERN.sub("", key): value for key, value in state.items()}
    while state and all(key.startswith(PARALLEL_PREFIX) for key in state):
        state = {key.removeprefix(PARALLEL_PREFIX): value for key, value in state.items()}
    return state


def load_state_dict(net: nn.Module, state: StateDict, origin: Path | str) -> None:
    """Validate a state dict against a network, and load it only if every tensor matches.

    Args:
        net: The network to load into.
        state: The tensors by key. Batch norm's `num_batches_tracked` may be absent. A prefix that all keys share,
            such as `model.`, may differ from the network's.
        origin: The file or model name that `state` came from, for error messages.

    Raises:
        InvalidFileError: A key is missing or unexpected, a tensor has the wrong shape or is not finite, or tied
            parameters have different values. The message lists the keys, and `net` is unchanged.
    """
    expected = net.state_dict()
    state = _align_keys(expected, state)
    counters = {key: value for key, value in expected.items() if key.endswith("num_batches_tracked")}
    state = {**counters, **state}  # older PyTorch files lack these, and no result depends on them
    common_keys = [key for key in expected if key in state]
    mismatches = {
        "missing": [key for key in expected if key not in state],
        "unexpected": [key for key in state if key not in expected],
        "wrong shape": [
            f"{key} is {list(state[key].shape)}, expected {list(expected[key].shape)}"
            for key in common_keys
            if state[key].shape != expected[key].shape
        ],
        "not finite": [key for key in common_keys if not state[key].isfinite().all()],
        "tied in the network but different in the file": _find_untied_keys(expected, state),
    }
    details = "".join(f"\n  {problem}: {truncate_list(keys)}" for problem, keys in mismatches.items() if keys)
    if details:
        raise InvalidFileError(origin, f"the weights do not fit this {type(net).__name__}; check its options{details}")
    net.load_state_dict(state)


def _align_keys(expected: StateDict, state: StateDict) -> StateDict:
    """Replace the common prefix of the keys of `state` with that of `expected`, if more keys match as a result."""
    expected_keys = _index_keys_by_suffix(expected)
    aligned = {expected_keys.get(suffix, key): state[key] for suffix, key in _index_keys_by_suffix(state).items()}
    is_closer = len(aligned.keys() & expected.keys()) > len(state.keys() & expected.keys())
    return aligned if is_closer and len(aligned) == len(state) else state


def _index_keys_by_suffix(keys: Iterable[str]) -> dict[str, str]:
    """Index `keys` by what remains without torch.compile's wrappers and the module path that they all share."""
    plain_keys = {COMPILED_MODULE_PATTERN.sub("", key): key for key in keys}
    module_paths = zip(*(key.split(".")[:-1] for key in plain_keys), strict=False)
    shared_names = takewhile(lambda names: len(set(names)) == 1, module_paths)
    prefix_length = sum(len(names[0]) + 1 for names in shared_names)
    return {plain_key[prefix_length:]: key for plain_key, key in plain_keys.items()}


def _find_untied_keys(expected: StateDict, state: StateDict) -> list[str]:
    """List the keys that share memory with an earlier key in `expected`, but differ from it in `state`."""
    first_key_by_address: dict[int, str] = {}
    untied_keys = []
    for key, tensor in expected.items():
        if key in state and tensor.numel():
            first_key = first_key_by_address.setdefault(tensor.data_ptr(), key)
            if not state[first_key].equal(state[key]) and state[key].isfinite().all():
                untied_keys.append(key)
    return untied_keys
