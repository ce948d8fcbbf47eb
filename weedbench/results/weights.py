"""The weights of a results directory: files named by their SHA-256, beside the records that refer to them."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import msgspec

from weedbench.cache.store import read_checksummed, write_checksummed
from weedbench.results.schema import NetworkRecord
from weedbench.utils.files import write_atomically
from weedbench.utils.hashing import hash_file

INDEX_FORMAT = 1


@dataclass(frozen=True)
class WeightStore:
    """Holds checkpoints, int8 models and the files that options name. `index/` maps trainings to checkpoints."""

    directory: Path

    def find_file(self, sha256: str) -> Path | None:
        """Return the intact file with this checksum."""
        paths = self.directory.glob(f"{sha256}*") if sha256.isalnum() else []
        return next((path for path in paths if path.is_file() and hash_file(path) == sha256), None)

    def add_file(self, source: Path, sha256: str) -> Path:
        """Copy `source`, whose checksum is `sha256`, unless it is stored already."""
        if path := self.find_file(sha256):
            return path
        if not self.directory.exists():  # written once, so that deleting it lets git track the weights
            self.directory.mkdir(parents=True, exist_ok=True)
            (self.directory / ".gitignore").write_text("*\n")
        path = self.directory / f"{sha256}{source.suffix}"
        with write_atomically(path) as temporary_path:
            shutil.copyfile(source, temporary_path)
        return path

    def add_training(self, key: str, network: NetworkRecord) -> None:
        if self._read_index(key) != network:
            content = {"format": INDEX_FORMAT, "network": msgspec.to_builtins(network)}
            write_checksummed(self._get_index_path(key), content)

    def find_training(self, key: str) -> tuple[NetworkRecord, Path] | None:
        """Return the description and the checkpoint of the training with this key, if both are intact."""
        network = self._read_index(key)
        path = self.find_file(network.sha256) if network else None
        return (network, path) if network and path else None

    def _read_index(self, key: str) -> NetworkRecord | None:
        content = read_checksummed(self._get_index_path(key))
        if content is None or content["format"] > INDEX_FORMAT:
            return None
        return msgspec.convert(content["network"], NetworkRecord)

    def _get_index_path(self, key: str) -> Path:
        return self.directory / "index" / f"{key}.json"
