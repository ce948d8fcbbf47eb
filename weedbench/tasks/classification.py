"""Classification: one class for a whole image."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image
from torch.nn import functional as F

from weedbench.data.sample import Pixels
from weedbench.inference.predictor import Predictor
from weedbench.tasks.base import Attribution, Outputs, Task, get_shape
from weedbench.training.objective import ValidationResults
from weedbench.training.patches import WholeImageSampler
from weedbench.training.recipe import Recipe
from weedbench.visualization.drawing import Panel, draw_label, fit_image
from weedbench.visualization.samples import PANEL_SIZE, VisualizationSample, Window


class ClassificationPredictor(Predictor):
    def _predict(self, image: Pixels, image_name: str) -> int:
        logits = self.network(self.prepare_input(image))
        return int(self._validate_output(logits, [1, self.class_count], image_name).argmax())


class ClassificationTask(Task):
    validation_score_name = "accuracy"
    default_recipe = Recipe(lr=1e-3, batch=16, resize=128, weight_decay=1e-2)
    default_loss = staticmethod(F.cross_entropy)
    patch_sampler = WholeImageSampler
    predictor = ClassificationPredictor
    output_names = ("label",)
    has_fixed_input_size = True
    output_description = "B x classes"

    def adapt_recipe(self, recipe: Recipe, overrides: dict[str, Any]) -> dict[str, Any]:
        """A classifier always sees whole images, so `crop` sets the size that they are resized to."""
        return {**overrides, "resize": overrides.get("crop", recipe.resize or recipe.crop)}

    def compute_validation_score(self, results: ValidationResults, class_count: int) -> float:
        return float(np.mean([int(logits.argmax()) == int(label) for logits, label in results]))

    def map_labels(self, prediction: int, class_indices: Sequence[int]) -> int:
        return class_indices[prediction]

    def draw_panels(self, sample: VisualizationSample, classes: Sequence[str], window: Window) -> list[Panel]:
        label = sample.sample.label or 0
        outcome = "correct" if sample.prediction == label else f"predicted {classes[sample.prediction]}"
        return [(f"{classes[label]}: {outcome}", fit_image(sample.model_input, PANEL_SIZE))]

    def select_attribution(self, sample: VisualizationSample, classes: Sequence[str], window: Window) -> Attribution:
        label = sample.sample.label or 0
        return repr(classes[label]), lambda logits: logits[0, label]

    def unpack_prediction(self, image: Pixels, prediction: int, min_score: float) -> Outputs:
        return {"label": prediction}

    def summarize_outputs(self, outputs: Outputs, classes: Sequence[str]) -> dict[str, Any]:
        return {"class": classes[outputs["label"]]}

    def format_totals(self, rows: Sequence[Mapping[str, Any]]) -> list[str]:
        return [f"{name}: {count:,}" for name, count in sorted(Counter(row["class"] for row in rows).items())]

    def draw_overlay(self, image: Image.Image, outputs: Outputs, classes: Sequence[str]) -> None:
        draw_label(image, classes[outputs["label"]], 0, 0)

    def get_output_shapes(self, output: Any, image_size: tuple[int, int], class_count: int) -> tuple[Any, Any]:
        return get_shape(output), [1, class_count]

    def create_probe_target(self, patch_size: int, class_count: int) -> int:
        return 1
