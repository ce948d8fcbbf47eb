"""The result of a pipeline for one image."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from weedbench.data.sample import Pixels
from weedbench.tasks.base import Outputs, Task
from weedbench.utils.band_names import RGB_BANDS
from weedbench.visualization.false_color import convert_to_rgb

JPEG_QUALITY = 90  # of an overlay file


@dataclass(frozen=True, eq=False)
class Prediction:
    """The outputs of a `Pipeline` for one image.

    An output that the pipeline does not produce is None. Masks and boxes are in the input image's pixel coordinates.

    Attributes:
        image: The input image, as a height × width × bands array of uint8.
        classes: The class names that `mask`, `labels` and `label` index.
        task_outputs: Each network's task with that network's outputs, in pipeline order.
        bands: The name of each channel of `image`.
    """

    image: Pixels = field(repr=False)
    classes: list[str]
    task_outputs: list[tuple[Task, Outputs]] = field(repr=False)
    bands: tuple[str, ...] = RGB_BANDS

    @property
    def outputs(self) -> Outputs:
        """Every output by name, including those of tasks that have no attribute here."""
        return {name: value for _, outputs in self.task_outputs for name, value in outputs.items()}

    @property
    def restored(self) -> Pixels | None:
        """A deblurrer's output, with the shape and dtype of `image`."""
        return self.outputs.get("restored")

    @property
    def mask(self) -> Pixels | None:
        """A segmenter's class index for each pixel, as a height × width array of uint8."""
        return self.outputs.get("mask")

    @property
    def probabilities(self) -> Pixels | None:
        """A segmenter's probabilities, if requested, as a classes × height × width array of uint8 in which 255 is 1."""
        return self.outputs.get("probabilities")

    @property
    def boxes(self) -> NDArray[np.float64] | None:
        """A detector's boxes, as an N × 4 array of x1, y1, x2 and y2."""
        return self.outputs.get("boxes")

    @property
    def scores(self) -> NDArray[np.float64] | None:
        """The score of each box, from the pipeline's `min_score` to 1."""
        return self.outputs.get("scores")

    @property
    def labels(self) -> NDArray[np.int64] | None:
        """The class index of each box."""
        return self.outputs.get("labels")

    @property
    def label(self) -> int | None:
        """A classifier's class index for the whole image."""
        return self.outputs.get("label")

    @property
    def summary(self) -> dict[str, Any]:
        """The model's columns in predictions.csv, such as `cover_CLASS`, `count_CLASS` or `class`."""
        columns: dict[str, Any] = {}
        for task, outputs in self.task_outputs:
            columns |= task.summarize_outputs(outputs, self.classes)
        return columns

    def overlay(self) -> Image.Image:
        """Draw the model's outputs.

        Returns:
            A full-size copy of the restored image, or of the input image if there is no deblurrer, with the mask, boxes
            or class name drawn on it. Bands other than red, green and blue appear in false color.
        """
        overlay = Image.fromarray(convert_to_rgb(self.image if self.restored is None else self.restored, self.bands))
        for task, outputs in self.task_outputs:
            task.draw_overlay(overlay, outputs, self.classes)
        return overlay
