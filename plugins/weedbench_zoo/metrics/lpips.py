"""The LPIPS metric. Building it imports no torch, so that a run whose results are recorded starts quickly."""

import hashlib
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from weedbench import RGB_BANDS, Sample, WeedbenchError

if TYPE_CHECKING:
    from weedbench_zoo.metrics.lpips_network import LpipsNetwork

VGG16_SHA256 = "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8"


class Lpips:
    tasks = ("restoration",)
    columns = ("lpips",)
    higher_is_better = False
    macs_per_pixel = 2 * 306_000

    def __init__(self, band_names: Sequence[str] = ("red", "green", "blue"), device: str = "cpu") -> None:
        if tuple(band_names) != RGB_BANDS:
            raise WeedbenchError(f"lpips needs RGB images, and the dataset has the bands {', '.join(band_names)}")
        self.device = device
        self.file = Path(os.environ["WEEDBENCH_VGG16"]) if os.environ.get("WEEDBENCH_VGG16") else None
        checksum = _hash_file(self.file, self.file.stat().st_mtime_ns) if self.file and self.file.is_file() else None
        self.cache_key = None if checksum == VGG16_SHA256 else checksum

    def prepare(self) -> None:
        self._load_network()

    def compute_statistics(self, target: Sample, prediction: NDArray[np.uint8]) -> dict[str, float | None]:
        return {"lpips": self._load_network().compute_distance(prediction, target.image)}

    def _load_network(self) -> "LpipsNetwork":
        from weedbench_zoo.metrics.lpips_network import load_network

        return load_network(self.file, VGG16_SHA256, self.device, self.cache_key)


@cache
def _hash_file(path: Path, modification_time: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
