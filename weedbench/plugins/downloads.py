"""Files that an option names by URL or Hugging Face Hub repository. The cache holds them by checksum."""

import logging
import re
import shutil
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from weedbench.cache.store import get_cache_directory
from weedbench.errors import WeedbenchError, format_error
from weedbench.utils.files import write_atomically
from weedbench.utils.hashing import hash_file

logger = logging.getLogger(__name__)

HUB_SCHEME = "hf://"
URL_SCHEMES = ("https://", "http://", HUB_SCHEME)
HUB_PATTERN = re.compile(r"hf://(?P<repository>[\w.-]+/[\w.-]+)(?:@(?P<revision>[^/@]+))?(?:/(?P<filename>[^?]*))?")
DEFAULT_HUB_FILENAME = "model.safetensors"
CHECKSUM_PATTERN = re.compile(r"sha256=([0-9a-f]{64})")
TIMEOUT_SECONDS = 30  # without receiving data


@dataclass(frozen=True)
class Download:
    path: Path
    url: str  # with the checksum and any Hub commit, and without credentials


def is_url(value: object) -> bool:
    return isinstance(value, str) and value.startswith(URL_SCHEMES)


def download_file(url: str, cache: Path | None = None) -> Download:
    """Return the cached copy of `URL#sha256=HEX` or `hf://OWNER/NAME[@REVISION][/FILE][#sha256=HEX]`."""
    location, _, fragment = url.partition("#")
    checksum_match = CHECKSUM_PATTERN.fullmatch(fragment.lower())
    sha256 = checksum_match[1] if checksum_match else None
    directory = get_cache_directory(cache) / "downloads" / "weights"
    is_hub_file = location.startswith(HUB_SCHEME)
    if is_hub_file and (sha256 or not fragment):
        return _download_from_hub(location, sha256, directory)
    if sha256 is None:
        raise WeedbenchError(
            f"{_remove_credentials(location)} needs the file's checksum: append #sha256= and the 64 hexadecimal "
            "digits that sha256sum prints"
        )
    return _download_from_server(location, sha256, directory)


def _download_from_server(url: str, sha256: str, directory: Path) -> Download:
    public_url = _remove_credentials(url)
    path = _get_cached_path(directory, sha256, unquote(urlsplit(public_url).path))
    if not _is_cached(path, sha256):
        from pooch import HTTPDownloader

        logger.info("downloading %s", public_url)
        with write_atomically(path) as temporary_path:
            try:
                HTTPDownloader(timeout=TIMEOUT_SECONDS)(url, str(temporary_path), None)
            except OSError as error:  # its message is omitted, since it repeats the URL with any credentials
                response = getattr(error, "response", None)
                cause = type(error).__name__ if response is None else f"HTTP status {response.status_code}"
                raise WeedbenchError(f"cannot download {public_url}: {cause}") from None
            _verify_checksum(public_url, hash_file(temporary_path), sha256)
    return Download(path, f"{public_url}#sha256={sha256}")


def _download_from_hub(url: str, expected_sha256: str | None, directory: Path) -> Download:
    match = HUB_PATTERN.fullmatch(url)
    if match is None:
        raise WeedbenchError("expected hf://OWNER/NAME[@REVISION][/FILE]; a token belongs in the variable HF_TOKEN")
    filename = match["filename"] or DEFAULT_HUB_FILENAME
    if expected_sha256 and _is_cached(path := _get_cached_path(directory, expected_sha256, filename), expected_sha256):
        return Download(path, f"{url}#sha256={expected_sha256}")

    from huggingface_hub import hf_hub_download

    try:
        hub_path = Path(hf_hub_download(match["repository"], filename, revision=match["revision"]))
    except Exception as error:  # the Hub client raises many unrelated exception types
        cause = format_error(error).partition("\n")[0][:160]
        hint = "" if match["filename"] else f" To read another file, write hf://{match['repository']}/FILE"
        raise WeedbenchError(f"cannot download {filename} from {url}: {cause}{hint}") from error
    sha256 = hash_file(hub_path)
    _verify_checksum(url, sha256, expected_sha256 or sha256)
    path = _get_cached_path(directory, sha256, filename)
    if not _is_cached(path, sha256):
        with write_atomically(path) as temporary_path:  # a cluster's workers share this cache, but maybe not the Hub's
            shutil.copyfile(hub_path, temporary_path)
    commit = hub_path.parents[filename.count("/")].name  # the Hub's cache has the layout snapshots/COMMIT/FILE
    return Download(path, f"{HUB_SCHEME}{match['repository']}@{commit}/{filename}#sha256={sha256}")


def _remove_credentials(url: str) -> str:
    """Remove the user name, the password and the query, which may hold a token."""
    return re.sub(r"(?<=://)[^/]*@", "", url.partition("?")[0], count=1)


def _get_cached_path(directory: Path, sha256: str, remote_path: str) -> Path:
    """Keep the file's name, which is part of the component's label."""
    name = re.sub(r"[^\w.+-]", "_", PurePosixPath(remote_path).name).lstrip(".")
    return directory / sha256 / (name or "weights")


def _is_cached(path: Path, sha256: str) -> bool:
    return path.is_file() and hash_file(path) == sha256


def _verify_checksum(url: str, actual: str, expected: str) -> None:
    if actual != expected:
        raise WeedbenchError(f"{url} has SHA-256 {actual}, expected {expected}")
