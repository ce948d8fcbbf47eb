"""The resolution of a network's input."""

from dataclasses import dataclass

DETECTOR_PAD_VALUE = 114  # the 8-bit value that pads an image smaller than a detector's input


@dataclass(frozen=True)
class InputGeometry:
    """How images are resized for a network.

    Attributes:
        scale: The factor by which the height and width are multiplied.
        resize: If set, images are resized to a square of this size, and `scale` is ignored.
        tile: A detector's input size. Larger images are split into tiles.
    """

    scale: int | float = 1.0  # validation keeps a stored integer, so that checksums stay the same
    resize: int | None = None
    tile: int | None = None

    def get_size(self, height: int, width: int) -> tuple[int, int]:
        """Return the height and width of an image after resizing."""
        if self.resize:
            return self.resize, self.resize
        return max(1, round(height * self.scale)), max(1, round(width * self.scale))
