"""Semantic segmentation: a class for each pixel."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from weedbench.data.sample import IGNORE, Pixels, Sample
from weedbench.inference.predictor import DensePredictor, concatenate_strips, move_to_host
from weedbench.metrics.confusion import average_defined, compute_class_scores, compute_confusion_matrix
from weedbench.models.input_geometry import InputGeometry
from weedbench.models.tensors import resize_maps
from weedbench.tasks.base import Attribution, Outputs, Task, get_shape
from weedbench.training.losses import cross_entropy_dice_loss
from weedbench.training.objective import Loss, ValidationResults
from weedbench.training.patches import DecodedExample, DensePatchSampler
from weedbench.training.recipe import Recipe
from weedbench.visualization.drawing import Color, Panel, build_legend, fit_image, get_class_colors
from weedbench.visualization.samples import FULL_WINDOW, PANEL_SIZE, VisualizationSample, Window

LARGE_IMAGE_SIZE = 768  # images with a longer side are downscaled by default
MAX_CLASS_LOCATIONS = 256
OVERLAY_OPACITY = 115  # of 255
ROLE_ORDER = ("background", "crop", "weed")
# The colors of the WRA-Net paper's Fig. 4, by the role of the true class.
CORRECT_COLORS: dict[str, Color] = {
    "background, correct": (0, 0, 0),
    "crop, correct": (255, 0, 0),
    "weed, correct": (0, 0, 255),
}
ERROR_COLORS: dict[str, Color] = {
    "background, misclassified": (128, 128, 128),
    "crop, misclassified": (255, 255, 0),
    "weed, misclassified": (255, 140, 0),
}


class SegmentationPatchSampler(DensePatchSampler):
    def _decode_example(self, index: int) -> DecodedExample:
        mask = self.examples[index].sample.mask
        assert mask is not None
        subsampled = mask[::2, ::2]
        class_locations = []
        for label in np.flatnonzero(np.bincount(subsampled.ravel())[:IGNORE]):
            offsets = np.flatnonzero(subsampled == label)
            offsets = offsets[:: len(offsets) // MAX_CLASS_LOCATIONS + 1]
            class_locations.append(2 * np.column_stack(np.divmod(offsets, subsampled.shape[1])))
        return DecodedExample(super()._decode_example(index).image, mask, class_locations)


class SegmentationPredictor(DensePredictor):
    default_tile_size = 1024
    tile_overlap = 128

    @torch.inference_mode()
    def predict_probabilities(
        self, image: Pixels | Tensor, image_name: str = "the image", is_coarse: bool = False
    ) -> tuple[Pixels, Pixels]:
        """Return the mask, and the classes x H x W softmax scaled to 255: at the network's scale if `is_coarse`."""
        masks = []
        probabilities = []
        for logits, size in self._predict_logits(image, image_name):
            masks.append(_compute_argmax(logits, size))
            softmax = resize_maps(logits.contiguous(), logits.shape[2:] if is_coarse else size)[0].softmax(0)
            probabilities.append(softmax.mul_(255).round_().byte())
        mask = concatenate_strips(masks, *image.shape[:2])
        height, width = self.geometry.get_size(*image.shape[:2]) if is_coarse else image.shape[:2]
        return move_to_host(mask), move_to_host(torch.cat(probabilities, 1)[:, :height, :width].contiguous())

    def _predict(self, image: Pixels | Tensor, image_name: str) -> Tensor:
        masks = (_compute_argmax(logits, size) for logits, size in self._predict_logits(image, image_name))
        return concatenate_strips(masks, *image.shape[:2])

    def _predict_logits(self, image: Pixels | Tensor, image_name: str) -> Iterator[tuple[Tensor, tuple[int, ...]]]:
        """Yield strips of logits, each with its size in the image. Logits that need resizing are one strip."""
        strips = self._predict_strips(image, self.class_count, image_name)
        height, width = self.geometry.get_size(*image.shape[:2])
        if (height, width) == image.shape[:2]:
            yield from ((strip, strip.shape[2:]) for strip in strips)
        else:
            yield torch.cat(list(strips), 2)[..., :height, :width], image.shape[:2]


class SegmentationTask(Task):
    validation_score_name = "mIoU"
    default_recipe = Recipe(lr=1.5e-3, batch=4, crop=128, weight_decay=1e-2)
    default_loss = staticmethod(cross_entropy_dice_loss)
    patch_sampler = SegmentationPatchSampler
    predictor = SegmentationPredictor
    has_dense_output = True
    output_names = ("mask", "probabilities")
    output_description = "B x classes x H x W"

    def create_loss(self, declared_loss: Loss | None) -> Loss:
        loss = super().create_loss(declared_loss)

        def compute_loss_at_label_size(logits: Any, labels: Tensor) -> Tensor:
            size = labels.shape[1:]
            if isinstance(logits, Tensor):
                return loss(resize_maps(logits, size), labels)
            return loss([resize_maps(output, size) for output in logits], labels)

        return compute_loss_at_label_size

    def choose_input_geometry(
        self, recipe: Recipe, image_size: tuple[int, int], samples: Sequence[Sample], may_downscale: bool
    ) -> InputGeometry:
        default_scale = recipe.large_image_scale if may_downscale and max(image_size) > LARGE_IMAGE_SIZE else 1.0
        return InputGeometry(recipe.scale or default_scale, recipe.resize)

    def compute_validation_score(self, results: ValidationResults, class_count: int) -> float:
        confusions = []
        for logits, labels in results:
            prediction = resize_maps(logits, labels.shape[1:]).max(1).indices
            confusions.append(compute_confusion_matrix(labels.cpu().numpy(), prediction.cpu().numpy(), class_count))
        return float(np.nan_to_num(average_defined(compute_class_scores(sum(confusions))["iou"])))

    def map_labels(self, prediction: Pixels, class_indices: Sequence[int]) -> Pixels:
        return np.array(class_indices, np.uint8)[prediction]

    def draw_panels(self, sample: VisualizationSample, classes: Sequence[str], window: Window) -> list[Panel]:
        colors = get_class_colors(classes)
        panels = {
            "ground truth": colors[np.asarray(sample.mask)[window]],
            "prediction": colors[sample.prediction[window]],
            "errors": _draw_error_map(sample, [(0, 0, 0)] * len(CORRECT_COLORS), window),
        }
        return [(title, fit_image(pixels, PANEL_SIZE)) for title, pixels in panels.items()]

    def draw_error_panels(self, sample: VisualizationSample, classes: Sequence[str]) -> list[Panel]:
        error_map = _draw_error_map(sample, list(CORRECT_COLORS.values()), FULL_WINDOW)
        return [(sample.sample.id, fit_image(error_map, PANEL_SIZE))]

    def build_legend(self, classes: Sequence[str]) -> dict[str, Color]:
        return build_legend(classes) | ERROR_COLORS

    def build_error_legend(self, classes: Sequence[str]) -> dict[str, Color]:
        return CORRECT_COLORS | ERROR_COLORS

    def select_attribution(self, sample: VisualizationSample, classes: Sequence[str], window: Window) -> Attribution:
        """Explain the last class in `window`: its logit, summed over the pixels predicted as that class."""
        labels = np.unique(np.asarray(sample.mask)[window])
        label = int(labels[labels < len(classes)].max(initial=0))
        return repr(classes[label]), lambda logits: logits[0, label][logits[0].argmax(0) == label].sum()

    def unpack_prediction(self, image: Pixels, prediction: Pixels, min_score: float) -> Outputs:
        return {"mask": prediction}

    def summarize_outputs(self, outputs: Outputs, classes: Sequence[str]) -> dict[str, Any]:
        mask = outputs["mask"]
        pixel_counts = Image.fromarray(mask).histogram()
        return {f"cover_{name}": count / mask.size for name, count in zip(classes, pixel_counts, strict=False)}

    def format_totals(self, rows: Sequence[Mapping[str, Any]]) -> list[str]:
        covers = {column: [row[column] for row in rows] for column in rows[0] if column.startswith("cover_")}
        return [
            f"{column.removeprefix('cover_')}: mean cover {statistics.mean(values):.1%}, maximum {max(values):.1%}"
            for column, values in covers.items()
        ]

    def get_output_files(self, outputs: Outputs, classes: Sequence[str]) -> dict[str, Image.Image | str]:
        return {"masks": _create_palette_image(outputs["mask"], classes)}

    def draw_overlay(self, image: Image.Image, outputs: Outputs, classes: Sequence[str]) -> None:
        """A black class is background, and stays transparent."""
        opacities = [OVERLAY_OPACITY if color.any() else 0 for color in get_class_colors(classes)[:256]]
        alpha = Image.fromarray(outputs["mask"]).point(opacities)
        image.paste(_create_palette_image(outputs["mask"], classes).convert("RGB"), mask=alpha)

    def get_output_shapes(self, output: Any, image_size: tuple[int, int], class_count: int) -> tuple[Any, Any]:
        return get_shape(output), [1, class_count, *image_size]

    def create_probe_target(self, patch_size: int, class_count: int) -> Any:
        return np.indices((patch_size, patch_size)).sum(0) % class_count


def _compute_argmax(logits: Tensor, size: tuple[int, ...]) -> Tensor:
    """Resize the logits to `size` one class at a time, which bounds the memory, and return the best class."""
    first_plane, *planes = logits.split(1, 1)
    labels = logits.new_zeros(size, dtype=torch.uint8)
    max_margins = logits.new_zeros(())
    for label, plane in enumerate(planes, 1):
        margins = resize_maps((plane - first_plane).contiguous(), size)[0, 0]  # so class 0 needs no resizing
        torch.maximum(labels, (margins > max_margins).view(torch.uint8).mul_(label), out=labels)
        if label < len(planes):
            max_margins = torch.maximum(margins, max_margins, out=margins)
    return labels


def _create_palette_image(mask: Pixels, classes: Sequence[str]) -> Image.Image:
    image = Image.fromarray(mask)
    image.putpalette(get_class_colors(classes).tobytes())
    return image


def _draw_error_map(sample: VisualizationSample, correct_colors: list[Color], window: Window) -> Pixels:
    truth = np.asarray(sample.mask)[window]
    roles = np.zeros(IGNORE + 1, np.uint8)
    roles[: len(sample.class_roles)] = [ROLE_ORDER.index(role) for role in sample.class_roles]
    is_error = (truth != sample.prediction[window]) & (truth != IGNORE)
    colors = np.array([correct_colors, list(ERROR_COLORS.values())], np.uint8)
    return colors[is_error.view(np.uint8), roles[truth]]
