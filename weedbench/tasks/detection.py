"""Object detection: a box, a class and a score for each plant."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor, nn
from torch.nn import functional as F

from weedbench.data.sample import Pixels, Sample, compute_median_box_size
from weedbench.errors import WeedbenchError
from weedbench.inference.predictor import Predictor
from weedbench.inference.tiling import AxisTiling, split_tiles
from weedbench.metrics.detection import CONFIDENCE_THRESHOLD, compute_detection_scores
from weedbench.models.box_ops import Detections, clip_boxes, merge_tile_detections, suppress_detections
from weedbench.models.factory import round_up_input_size
from weedbench.models.input_geometry import DETECTOR_PAD_VALUE, InputGeometry
from weedbench.plugins.config import ComponentConfig
from weedbench.results.formatting import format_csv
from weedbench.tasks.base import Attribution, Outputs, Task
from weedbench.training.box_patches import BoxPatchSampler, BoxTarget
from weedbench.training.objective import ValidationResults
from weedbench.training.patches import PatchSampler
from weedbench.training.recipe import Recipe
from weedbench.training.step import TrainingStep
from weedbench.training.transfer import upload_arrays
from weedbench.utils.hashing import create_rng
from weedbench.visualization.drawing import (
    Color,
    Panel,
    build_legend,
    draw_boxes,
    draw_label,
    get_class_colors,
    get_line_width,
)
from weedbench.visualization.samples import PANEL_SIZE, VisualizationSample, Window

MIN_MEDIAN_BOX_SIZE = 56  # pixels; images are not downscaled beyond this
ANCHOR_PATCH_COUNT = 256
BOX_COLUMNS = ("class", "score", "x1", "y1", "x2", "y2")


class DetectionStep(TrainingStep):
    """A detector that is called with targets returns its own loss."""

    def forward(self, images: Tensor, targets: Any, step: int) -> Tensor:
        loss = self.net(images, targets)
        self.update_weights(loss, self.optimizer)
        return loss


class DetectionPredictor(Predictor):
    """Every tile has the full input size, and adjacent tiles overlap by at least a quarter."""

    @property
    def tile_size(self) -> int:
        return round_up_input_size(self.constraints, self.config.settings.get("tile") or self.geometry.tile or 0)

    def plan_tiles(self, height: int, width: int) -> list[AxisTiling]:
        size = self.tile_size
        axes = []
        for scaled_length in self.geometry.get_size(height, width):
            excess = max(scaled_length - size, 0)
            stride_count = -(-excess // (size - size // 4))
            starts = [excess * index // max(stride_count, 1) for index in range(stride_count + 1)]
            axes.append(AxisTiling(size + excess, size, starts))
        return axes

    def _pad(self, batch: Tensor) -> Tensor:
        bottom, right = (max(self.tile_size - length, 0) for length in batch.shape[2:])
        return F.pad(batch, [0, right, 0, bottom], value=DETECTOR_PAD_VALUE / 255)

    def _predict(self, image: Pixels | Tensor, image_name: str) -> dict[str, list[Any]]:
        batch = self.prepare_input(image)
        rows, columns = self.plan_tiles(*image.shape[:2])
        height, width = self.geometry.get_size(*image.shape[:2])
        windows = [
            [left, top, min(left + self.tile_size, width), min(top + self.tile_size, height)]
            for top, left in product(rows.starts, columns.starts)
        ]
        outputs = self.batcher.predict_tiles(self.network, split_tiles(batch, rows, columns))
        tiles = [
            self._convert_output(output, window, image_name) for output, window in zip(outputs, windows, strict=True)
        ]
        detections = merge_tile_detections(tiles, torch.tensor(windows).float()) if len(tiles) > 1 else tiles[0]
        boxes = detections["boxes"].double() * torch.tensor([image.shape[1] / width, image.shape[0] / height] * 2)
        return {
            "boxes": boxes.round(decimals=2).tolist(),
            "scores": detections["scores"].double().round(decimals=6).tolist(),
            "labels": detections["labels"].tolist(),
        }

    def _convert_output(self, output: Detections, window: list[int], image_name: str) -> Detections:
        left, top = window[:2]
        count = len(output["scores"])
        boxes = self._validate_output(output["boxes"], [count, 4], image_name).cpu()
        scores = self._validate_output(output["scores"], [count], image_name).cpu()
        labels = output["labels"].cpu()
        if count and not 0 <= labels.min() <= labels.max() < self.class_count:
            raise WeedbenchError(f"{self.config} returned a label outside 0 to {self.class_count - 1} for {image_name}")
        boxes = clip_boxes(boxes + torch.tensor([left, top] * 2), window)
        return suppress_detections({"boxes": boxes, "scores": scores, "labels": labels})


class DetectionTask(Task):
    validation_score_name = "mAP"
    default_recipe = Recipe(lr=1e-3, batch=8, crop=192, weight_decay=1e-2)
    patch_sampler = BoxPatchSampler
    training_step = DetectionStep
    predictor = DetectionPredictor
    output_names = ("boxes", "scores", "labels")
    onnx_output_names = ("boxes", "scores")
    overview_image_count = 6
    output_description = "a list with one dict of boxes (N x 4), scores and labels for each image"

    def collate_targets(self, targets: list[Any], device: str) -> list[dict[str, Tensor]]:
        boxes, labels = (
            upload_arrays([np.concatenate(arrays)], device)[0].split(list(map(len, arrays)))
            for arrays in zip(*targets, strict=True)
        )
        return [{"boxes": pair[0], "labels": pair[1]} for pair in zip(boxes, labels, strict=True)]

    def scale_targets(self, targets: list[dict[str, Tensor]], factor: float) -> list[dict[str, Tensor]]:
        return [{**target, "boxes": target["boxes"] * factor} for target in targets]

    def choose_input_geometry(
        self, recipe: Recipe, image_size: tuple[int, int], samples: Sequence[Sample], may_downscale: bool
    ) -> InputGeometry:
        scale_to_fit = recipe.crop / max(image_size)
        min_scale = MIN_MEDIAN_BOX_SIZE / (compute_median_box_size(samples) or 1)
        return InputGeometry(min(1.0, max(scale_to_fit, min_scale)), tile=recipe.crop)

    def fit_to_data(self, network: nn.Module, sampler: PatchSampler, patch_size: int, recipe: Recipe) -> None:
        if fit_anchors := getattr(network, "fit_anchors", None):
            batches = (
                sampler.sample_batch(create_rng("anchors", index), patch_size, recipe)
                for index in range(ANCHOR_PATCH_COUNT // recipe.batch + 1)
            )
            boxes = torch.from_numpy(np.concatenate([boxes for _, targets in batches for boxes, _ in targets]))
            fit_anchors(boxes[:, 2:] - boxes[:, :2])

    def compute_validation_score(self, results: ValidationResults, class_count: int) -> float:
        statistics = [
            {name: values.tolist() for name, values in detections.items()}
            | {f"true_{name}": values.tolist() for name, values in target.items()}
            for (detections,), (target,) in results
        ]
        return float(np.nan_to_num(compute_detection_scores(statistics, list(map(str, range(class_count))))["map"]))

    def map_labels(self, prediction: dict[str, list[Any]], class_indices: Sequence[int]) -> dict[str, list[Any]]:
        return {**prediction, "labels": [class_indices[label] for label in prediction["labels"]]}

    def check_exportable(self, network: nn.Module, config: ComponentConfig) -> None:
        if not hasattr(network, "candidates"):
            raise WeedbenchError(
                f"{config} cannot be exported to ONNX: its forward pass ends in non-maximum suppression (nms), "
                "and it has no `candidates` method that stops before it"
            )

    def draw_panels(self, sample: VisualizationSample, classes: Sequence[str], window: Window) -> list[Panel]:
        image = sample.model_input
        colors = get_class_colors(classes)
        outputs = self.unpack_prediction(image, sample.prediction, CONFIDENCE_THRESHOLD)
        return [
            ("ground truth", draw_boxes(image, PANEL_SIZE, sample.sample.boxes, sample.sample.labels, colors)),
            (
                f"detections with score >= {CONFIDENCE_THRESHOLD}",
                draw_boxes(image, PANEL_SIZE, outputs["boxes"], outputs["labels"], colors, outputs["scores"].tolist()),
            ),
        ]

    def build_legend(self, classes: Sequence[str]) -> dict[str, Color]:
        return build_legend(classes)

    def select_attribution(self, sample: VisualizationSample, classes: Sequence[str], window: Window) -> Attribution:
        return "the detections", lambda output: output[0]["scores"].sum()

    def unpack_prediction(self, image: Pixels, prediction: dict[str, list[Any]], min_score: float) -> Outputs:
        scores = np.array(prediction["scores"])
        keep = scores >= min_score
        return {
            "boxes": np.reshape(prediction["boxes"], (-1, 4))[keep],
            "scores": scores[keep],
            "labels": np.array(prediction["labels"], int)[keep],
        }

    def summarize_outputs(self, outputs: Outputs, classes: Sequence[str]) -> dict[str, Any]:
        return {f"count_{name}": int((outputs["labels"] == index).sum()) for index, name in enumerate(classes)}

    def format_totals(self, rows: Sequence[Mapping[str, Any]]) -> list[str]:
        return [
            f"{column.removeprefix('count_')}: {sum(row[column] for row in rows):,.0f} detected"
            for column in rows[0]
            if column.startswith("count_")
        ]

    def get_output_files(self, outputs: Outputs, classes: Sequence[str]) -> dict[str, Image.Image | str]:
        rows = [
            dict(zip(BOX_COLUMNS, [classes[label], score, *box], strict=True))
            for box, score, label in _list_detections(outputs)
        ]
        return {"boxes": format_csv(rows) if rows else ",".join(BOX_COLUMNS) + "\n"}

    def draw_overlay(self, image: Image.Image, outputs: Outputs, classes: Sequence[str]) -> None:
        colors = get_class_colors(classes).tolist()
        for box, score, label in _list_detections(outputs):
            ImageDraw.Draw(image).rectangle(box, outline=tuple(colors[label]), width=get_line_width(image))
            draw_label(image, f"{classes[label]} {score:.2f}", *box[:2])

    def get_output_shapes(self, output: Any, image_size: tuple[int, int], class_count: int) -> tuple[Any, Any]:
        count = len(output[0]["scores"])
        return [list(output[0][name].shape) for name in ("boxes", "labels")], [[count, 4], [count]]

    def create_probe_target(self, patch_size: int, class_count: int) -> BoxTarget:
        return np.array([[2, 2, patch_size - 4, patch_size - 6]], np.float32), np.array([1])

    def find_range_problem(self, output: list[Detections], input_level: float, class_count: int) -> str | None:
        labels = output[0]["labels"]
        is_valid = ((output[0]["scores"] <= 1) & (labels >= 0) & (labels < class_count)).all()
        return None if is_valid else "it returned a score above 1, or a label outside 0 to classes - 1"

    def to_comparable(self, image_output: Detections) -> Tensor:
        """Keep the three best scores, since rounding may reorder or drop other detections."""
        return F.pad(image_output["scores"], [0, 3]).topk(3).values


def _list_detections(outputs: Outputs) -> list[tuple[list[float], float, int]]:
    return list(zip(outputs["boxes"].tolist(), outputs["scores"].tolist(), outputs["labels"].tolist(), strict=True))
