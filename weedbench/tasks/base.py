"""The task contract. The rest of the harness calls these methods and never branches on the task."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from PIL import Image
from torch import Tensor, nn

from weedbench.data.sample import Pixels
from weedbench.inference.predictor import Predictor
from weedbench.models.input_geometry import InputGeometry
from weedbench.plugins.config import ComponentConfig
from weedbench.training.objective import Objective
from weedbench.visualization.drawing import Color, Panel
from weedbench.visualization.samples import FULL_WINDOW, VisualizationSample, Window

Outputs = dict[str, Any]
"""What a deployed network produced for one image, by name."""

Attribution = tuple[str, Callable[[Any], Tensor]]
"""What Grad-CAM explains: a description, and a function from the network's output to a scalar."""


class Task(Objective):
    """Everything that is particular to one task. Training is in `Objective`, and the metric in `spec.metric`."""

    # Inference

    predictor: ClassVar[type[Predictor]]
    has_dense_output: ClassVar[bool] = False  # whether a prediction is an array of pixels, and not a JSON value

    def map_labels(self, prediction: Any, class_indices: Sequence[int]) -> Any:
        """Replace each of the network's class indices in `prediction` by the dataset's, from `class_indices`."""
        return prediction

    # ONNX

    onnx_output_names: ClassVar[tuple[str, ...]] = ("logits",)
    has_fixed_input_size: ClassVar[bool] = False

    def check_exportable(self, network: nn.Module, config: ComponentConfig) -> None:
        """Raise if `network` is known to have no ONNX form."""

    def export_onnx(
        self, network: nn.Module, config: ComponentConfig, geometry: InputGeometry, path: Path
    ) -> list[dict[str, Any]]:
        """Write an ONNX model, and return its errors against torch."""
        from weedbench.backends.onnx.export import export_onnx_model

        self.check_exportable(network, config)
        fixed_size = geometry.resize if self.has_fixed_input_size else None
        return export_onnx_model(network, path, str(config), self.onnx_output_names, fixed_size)

    # Figures of a run

    overview_image_count: ClassVar[int] = 3

    def draw_panels(self, sample: VisualizationSample, classes: Sequence[str], window: Window) -> list[Panel]:
        """Draw the ground truth and the prediction, for the overview."""
        return []

    def draw_error_panels(self, sample: VisualizationSample, classes: Sequence[str]) -> list[Panel]:
        """Draw the prediction for one of the best or worst images."""
        return self.draw_panels(sample, classes, FULL_WINDOW)

    def build_legend(self, classes: Sequence[str]) -> dict[str, Color]:
        return {}

    def build_error_legend(self, classes: Sequence[str]) -> dict[str, Color]:
        return self.build_legend(classes)

    def select_attribution(
        self, sample: VisualizationSample, classes: Sequence[str], window: Window
    ) -> Attribution | None:
        """Return what Grad-CAM explains in `window`, or None to draw no heatmap."""
        return None

    # Deployment

    output_names: ClassVar[tuple[str, ...]] = ()  # the attributes of a `Prediction` that the task can fill

    def unpack_prediction(self, image: Pixels, prediction: Any, min_score: float) -> Outputs:
        """Convert the predictor's result for `image` to the attributes of a `Prediction`."""
        return {self.spec.name: prediction}

    def summarize_outputs(self, outputs: Outputs, classes: Sequence[str]) -> dict[str, Any]:
        """Return the image's columns in predictions.csv."""
        return dict(outputs)

    def format_totals(self, rows: Sequence[Mapping[str, Any]]) -> list[str]:
        """Return lines that summarize those columns over all images."""
        return []

    def get_output_files(self, outputs: Outputs, classes: Sequence[str]) -> Mapping[str, Image.Image | Pixels | str]:
        """Return the content for each output subdirectory: a PNG image, pixels with the input's bands, or text."""
        return {}

    def draw_overlay(self, image: Image.Image, outputs: Outputs, classes: Sequence[str]) -> None:
        """Draw the outputs on the full-size `image`, in place."""

    # Contract checks

    output_description: ClassVar[str]

    @abstractmethod
    def get_output_shapes(self, output: Any, image_size: tuple[int, int], class_count: int) -> tuple[Any, Any]:
        """Return the actual and the expected shape of the output for a batch of one image."""

    @abstractmethod
    def create_probe_target(self, patch_size: int, class_count: int) -> Any:
        """Return a valid training target for one patch."""

    def find_range_problem(self, output: Any, input_level: float, class_count: int) -> str | None:
        """Describe what is out of range in the output for an image whose values are near `input_level`."""
        return None if output.isfinite().all() else "it returned NaN or infinity"

    def to_comparable(self, image_output: Any) -> Tensor:
        """Reduce the output for one image to a tensor that rounding changes only slightly."""
        return image_output


def get_shape(output: Any) -> list[int] | str:
    """Return a tensor's shape, or the type name of anything else."""
    return list(output.shape) if isinstance(output, Tensor) else type(output).__name__
