"""One image and its labels."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from weedbench.data.band_files import read_bands
from weedbench.data.images import read_image
from weedbench.errors import WeedbenchError
from weedbench.utils.band_names import parse_band_names

IGNORE = 255
"""The mask value of pixels that are excluded from scores and losses."""

Pixels = NDArray[np.uint8]


class Deferred:
    """Pixels that are read on demand by calling `read(*arguments)`.

    Args:
        read: A function that returns a uint8 array.
        *arguments: Its arguments. Every file that `read` opens must be a `Path` among them, or in a dict among
            them, so that a modified file invalidates the cached scan.
    """

    def __init__(self, read: Callable[..., Any], *arguments: Any) -> None:
        self.read = read
        self.arguments = arguments

    def __call__(self) -> Pixels:
        return self.read(*self.arguments)

    @property
    def file(self) -> Path | None:
        """The first file among the arguments."""
        for argument in self.arguments:
            if isinstance(argument, Deferred):
                return argument.file
            for value in argument.values() if isinstance(argument, dict) else [argument]:
                if isinstance(value, Path):
                    return value
        return None


class Sample:
    """An image and its labels. Deferred pixels are read at each access.

    Args:
        id: An identifier that is unique within the dataset.
        image: An H×W×C array with the dataset's bands, an image file, the file of each band by band name, or a
            `Deferred`. None marks labels whose image is missing.
        mask: An H×W array of class indices and `IGNORE`, or a `Deferred`.
        boxes: N×4 boxes (xyxy, in pixels).
        labels: The class index of each box.
        crowd_boxes: M×4 regions (xyxy, in pixels) that detection scores ignore, such as COCO's crowds. A detection
            inside a region of its class is neither a true nor a false positive.
        crowd_labels: The class index of each crowd box.
        label: The class index of the whole image.
        twin: The paired image: a real blurred capture of the same scene.
        split: "train", "val" or "test". None lets the harness assign one.
        group: Samples of one group stay in one split. By default, `id`.
        size: The width and height that the label files state, for matching external predictions.
        coco_image_id: The COCO image id, for matching external predictions.
    """

    def __init__(
        self,
        id: str,
        image: Pixels | Path | Mapping[str, Path] | Deferred | None,
        *,
        mask: Pixels | Deferred | None = None,
        boxes: ArrayLike | None = None,
        labels: ArrayLike | None = None,
        crowd_boxes: ArrayLike | None = None,
        crowd_labels: ArrayLike | None = None,
        label: int | None = None,
        twin: "Sample | None" = None,
        split: str | None = None,
        group: str | None = None,
        size: tuple[int, int] | None = None,
        coco_image_id: int | None = None,
    ) -> None:
        self.id = id
        self.label = label
        self.twin = twin
        self.split = split
        self.group = id if group is None else group
        self.boxes = None if boxes is None else np.asarray(boxes, np.float32).reshape(-1, 4)
        self.labels = None if labels is None else np.asarray(labels, np.int64)
        self.image_source = _create_image_source(image)
        self.mask_source = mask
        self.size = size
        self.coco_image_id = coco_image_id
        self.crowd_boxes = None if crowd_boxes is None else np.asarray(crowd_boxes, np.float32).reshape(-1, 4)
        self.crowd_labels = None if crowd_labels is None else np.asarray(crowd_labels, np.int64)

    @property
    def image(self) -> Pixels:
        """The H×W×C image, with a channel for each of the dataset's bands."""
        if self.image_source is None:
            raise WeedbenchError(f"{self.id}: these labels have no image")
        return _read_pixels(self.image_source)

    @property
    def mask(self) -> Pixels | None:
        """The H×W mask of class indices and `IGNORE`, if the sample has one."""
        return None if self.mask_source is None else _read_pixels(self.mask_source)

    @property
    def is_labeled(self) -> bool:
        return not (self.mask_source is None and self.boxes is None and self.label is None)

    def __repr__(self) -> str:
        return f"Sample({self.id!r}, split={self.split!r})"


def compute_median_box_size(samples: Iterable[Sample]) -> float | None:
    """Return the median square root of the box areas, or None if there are no boxes."""
    boxes = np.concatenate([np.empty((0, 4)), *(sample.boxes for sample in samples if sample.boxes is not None)])
    return float(np.median(np.sqrt((boxes[:, 2:] - boxes[:, :2]).prod(1)))) if len(boxes) else None


def _create_image_source(image: Pixels | Path | Mapping[str, Path] | Deferred | None) -> Pixels | Deferred | None:
    """Loading the dataset later adds its bands and its bit depth to the sources that are made here."""
    if isinstance(image, Path):
        return Deferred(read_image, image)
    if isinstance(image, Mapping):
        return Deferred(read_bands, dict(zip(parse_band_names(image), image.values(), strict=True)))
    return image


def _read_pixels(source: Pixels | Deferred) -> Pixels:
    return source() if isinstance(source, Deferred) else source
