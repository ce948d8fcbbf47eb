"""Training examples, and the cache of their decoded arrays."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from weedbench.data.blur import Blur
from weedbench.data.sample import Pixels, Sample
from weedbench.training.array_store import ArrayStore, StoredRecord

IMAGE_CACHE_BYTES = 256 * 2**20
MAX_CACHED_IMAGES = 512
LABEL_BYTES_PER_PIXEL = 2  # an allowance for the arrays beside the image
PLACEHOLDER = np.empty(0, np.uint8)


@dataclass(frozen=True)
class TrainingExample:
    sample: Sample  # the input, with a model's labels
    sharp: Sample | None = None  # a deblurrer's target
    blur: Blur | None = None  # applied on the fly to every patch


@dataclass(frozen=True)
class DecodedExample:
    image: Pixels
    target: Pixels | None = None  # per pixel, at `original_size`
    class_locations: Sequence[NDArray[np.intp]] = ()  # for each class in the mask, some of its pixel coordinates
    # PatchSampler.load_example sets the other fields.
    sharp: Pixels | None = None  # at the size of `image`
    original_size: tuple[int, ...] = ()  # the height and width before `image` was downscaled
    blur_statistics: dict[str, NDArray[Any]] = field(default_factory=dict)
    preprocess_statistics: dict[str, NDArray[Any]] = field(default_factory=dict)

    @property
    def axis_scales(self) -> tuple[float, float]:
        """The height and width of `image`, divided by `original_size`."""
        return self.image.shape[0] / self.original_size[0], self.image.shape[1] / self.original_size[1]

    @property
    def scale(self) -> float:
        return sum(self.axis_scales) / 2

    def map_arrays(self, function: Callable[[Any], Any]) -> "DecodedExample":
        """Return a copy with `function` applied to each array, in a fixed order."""
        return DecodedExample(
            function(self.image),
            None if self.target is None else function(self.target),
            [function(locations) for locations in self.class_locations],
            None if self.sharp is None else function(self.sharp),
            self.original_size,
            {name: function(array) for name, array in self.blur_statistics.items()},
            {name: function(array) for name, array in self.preprocess_statistics.items()},
        )


class ExampleCache:
    """Holds decoded examples for any thread: in memory if all of them fit `IMAGE_CACHE_BYTES`, otherwise in `store`."""

    def __init__(self, example_count: int, pixels_per_image: int, store: ArrayStore | None) -> None:
        self._pixels_per_image = pixels_per_image
        self._store = store
        self._in_memory: dict[int, DecodedExample] = {}
        self._stored: dict[int, tuple[StoredRecord, DecodedExample]] = {}  # the example holds placeholders
        self._decode_locks = [threading.Lock() for _ in range(example_count)]
        self._eviction_lock = threading.Lock()

    def load_example(self, index: int, decode_example: Callable[[int], DecodedExample]) -> DecodedExample:
        with self._decode_locks[index]:
            if self._store and index in self._stored:
                record, template = self._stored[index]
                arrays = iter(self._store.read_arrays(record))
                return template.map_arrays(lambda _: next(arrays))
            example = self._in_memory.get(index)
            if example is None:
                example = decode_example(index)
                self._add_example(index, example)
            return example

    def _add_example(self, index: int, example: DecodedExample) -> None:
        example_bytes = (example.image.shape[2] + LABEL_BYTES_PER_PIXEL) * self._pixels_per_image
        capacity = min(max(IMAGE_CACHE_BYTES // example_bytes, 2), MAX_CACHED_IMAGES)
        if self._store and len(self._decode_locks) > capacity:
            arrays: list[NDArray[Any]] = []
            example.map_arrays(arrays.append)
            if record := self._store.write_arrays(arrays):
                self._stored[index] = record, example.map_arrays(lambda _: PLACEHOLDER)
                return
        with self._eviction_lock:
            self._in_memory[index] = example
            if len(self._in_memory) > capacity:
                del self._in_memory[next(iter(self._in_memory))]
