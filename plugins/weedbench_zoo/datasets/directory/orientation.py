"""The coordinate frame of labels: the upright image, or its stored pixels before the EXIF orientation is applied."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from weedbench import InvalidFileError, read_header
from weedbench_zoo.datasets.directory.layout import Layout

Size = tuple[int, int]  # width and height

# EXIF orientation values
UPRIGHT = 1
X_FLIPPING_ORIENTATIONS = (2, 3, 7, 8)
Y_FLIPPING_ORIENTATIONS = (3, 4, 6, 7)
TRANSPOSING_ORIENTATIONS = (5, 6, 7, 8)


class LabelFrame(NamedTuple):
    """The image size that label coordinates refer to, and the EXIF orientation that makes them upright."""

    size: Size
    orientation: int = UPRIGHT

    @property
    def upright_size(self) -> Size:
        return _orient_size(self.size, self.orientation)

    def orient_boxes(self, corners: NDArray[np.float64]) -> NDArray[np.float64]:
        """Convert corner pairs of shape (N, 2, 2) in this frame to upright xyxy boxes of shape (N, 4)."""
        is_flipped = [self.orientation in X_FLIPPING_ORIENTATIONS, self.orientation in Y_FLIPPING_ORIENTATIONS]
        corners = np.where(is_flipped, np.subtract(self.size, corners), corners)
        if self.orientation in TRANSPOSING_ORIENTATIONS:
            corners = corners[..., ::-1]
        return np.sort(corners, axis=1).reshape(-1, 4)


def infer_label_frames(layout: Layout, label_sizes: Iterable[tuple[Path, Size | None]]) -> dict[Path, LabelFrame]:
    """Return the label frame of each readable image.

    Labels are assumed to be upright, unless the `label_frame` setting or the sizes in the label files contradict it.

    Args:
        layout: The dataset's files.
        label_sizes: Each image file, with the size that its labels declare, if any.
    """
    headers = {}
    observed_frames = set()
    for image, label_size in label_sizes:
        try:
            upright_size, orientation = read_header(layout.get_header_file(image))
        except InvalidFileError:
            continue  # the dataset scan reports unreadable images
        headers[image] = (upright_size, orientation)
        stored_size = _orient_size(upright_size, orientation)
        if stored_size != upright_size and label_size in (upright_size, stored_size):
            observed_frames.add("upright" if label_size == upright_size else "stored")

    configured_frame = layout.settings.label_frame
    rotated_count = sum(orientation != UPRIGHT for _, orientation in headers.values())
    if rotated_count and not configured_frame and not observed_frames:
        layout.add_warning(
            layout.root,
            f"{rotated_count} images have an EXIF rotation; labels are assumed to be upright. "
            'If they are misaligned in the image grid of `data check`, set label_frame = "stored"',
        )
    if configured_frame == "stored" or (not configured_frame and observed_frames == {"stored"}):
        return {
            image: LabelFrame(_orient_size(upright_size, orientation), orientation)
            for image, (upright_size, orientation) in headers.items()
        }
    return {image: LabelFrame(upright_size) for image, (upright_size, _) in headers.items()}


def _orient_size(size: Size, orientation: int) -> Size:
    """Convert a stored size to the upright size, or the reverse."""
    return size[::-1] if orientation in TRANSPOSING_ORIENTATIONS else size
