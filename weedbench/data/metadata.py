"""The per-sample result of a dataset scan."""

from typing import Any

import msgspec


class SampleMetadata(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A field is None if the sample has no such part, or if it is unreadable."""

    problems: list[list[Any]]  # the arguments of each Problem
    size: tuple[int, int] | None = None  # height and width
    image_digest: str | None = None
    thumbnail: str | None = None  # grayscale pixels in hexadecimal, for finding duplicates; None if the image is blank
    pixel_counts: list[int] | None = None  # of the mask, by class index
    labels_digest: str = ""
    class_indices: list[int] = []  # of the classes that occur
    paired_digest: str | None = None  # of the paired image and its labels

    @property
    def is_blank(self) -> bool:
        """Whether the image has one color. Blank images are not duplicates of each other."""
        return self.size is not None and self.thumbnail is None

    def get_digest(self, part: str) -> str | None:
        """Return the digest of the "image", the "labels" or the "twin"."""
        return {"image": self.image_digest, "labels": self.labels_digest, "twin": self.paired_digest}[part]
