"""Pretrained backbone weights, from the Hugging Face Hub or a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import timm
from huggingface_hub import hf_hub_download

from weedbench.errors import WeedbenchError, format_error
from weedbench.models.state_dict import StateDict, read_state_dict
from weedbench.utils.hashing import hash_file

DEFAULT_HINT = "Pass the file as the option pretrained=FILE, or train from scratch with pretrained=false."

_collected_checksums: ContextVar[dict[str, str] | None] = ContextVar("collected_checksums", default=None)


@contextmanager
def collect_pretrained_checksums() -> Iterator[dict[str, str]]:
    """Yield a dict to which `load_timm_weights` adds the SHA-256 of each file that it reads, by model name."""
    checksums: dict[str, str] = {}
    token = _collected_checksums.set(checksums)
    try:
        yield checksums
    finally:
        _collected_checksums.reset(token)


def load_timm_weights(
    name: str, file: Path | None = None, hint: str = DEFAULT_HINT, expected_sha256: str | None = None
) -> StateDict:
    """Read the pretrained weights of a timm model, downloading them if necessary.

    Args:
        name: The timm model name, optionally with a tag, such as `resnet18.tv_in1k`.
        file: A local checkpoint to read instead of downloading.
        hint: The sentence that ends the error message if the weights are unavailable.
        expected_sha256: The checksum that the downloaded file must have. It does not apply to `file`.

    Returns:
        The complete state dict, including the classifier head.

    Raises:
        WeedbenchError: timm publishes no weights for `name`, the download failed or has another checksum than
            `expected_sha256`, or the file is not a checkpoint.
    """
    path = file or _download_weights(name, hint)
    state = read_state_dict(path)
    sha256 = hash_file(path)
    if file is None and expected_sha256 not in (None, sha256):
        raise WeedbenchError(
            f"the downloaded weights of {name} have SHA-256 {sha256}, expected {expected_sha256}. Either the file is "
            f"corrupt (delete {path.resolve()} to download it again), or the published weights changed, and results "
            f"would not be comparable. To use {path} anyway: {hint}"
        )
    if (checksums := _collected_checksums.get()) is not None:
        checksums[name] = sha256
    return state


def _download_weights(name: str, hint: str) -> Path:
    config = timm.models.get_pretrained_cfg(name)
    if config is None or not config.hf_hub_id:
        raise WeedbenchError(f"timm publishes no weights for {name}. {hint}")
    try:
        return Path(hf_hub_download(config.hf_hub_id, "model.safetensors"))
    except Exception as error:  # the Hub client raises many unrelated exception types
        cause = format_error(error).partition("\n")[0][:160]
        source = f"https://huggingface.co/{config.hf_hub_id} (model.safetensors)"
        raise WeedbenchError(f"cannot download the weights of {name} from {source}: {cause}\n{hint}") from error
