"""A complete task in one module: regression of the fraction of an image that plants cover."""

import numpy as np
import torch
from torch.nn import functional as F

from weedbench.inference.predictor import Predictor
from weedbench.metrics.base import Metric
from weedbench.task_specs import TaskSpec
from weedbench.tasks.base import Task, get_shape
from weedbench.training.patches import WholeImageSampler
from weedbench.training.recipe import Recipe

SPEC = TaskSpec(
    name="cover",
    kind="regressor",
    flag="reg",
    implementation="tests.tasks.cover_task:CoverTask",
    metric="tests.tasks.cover_task:CoverMetric",
    score="agreement",
    label_attribute="mask_source",
    label_description="mask",
)


def compute_cover(sample):
    return float((sample.mask > 0).mean())


class CoverMetric(Metric):
    def compute_statistics(self, target, prediction, class_count):
        return {"error": abs(prediction - compute_cover(target))}

    def aggregate(self, statistics, classes):
        return {"agreement": 1 - float(np.mean([image["error"] for image in statistics]))}


class CoverSampler(WholeImageSampler):
    def plan_patch(self, rng, index, patch_size, recipe):
        plan, _ = super().plan_patch(rng, index, patch_size, None)
        return plan, compute_cover(self.examples[index].sample)


class CoverPredictor(Predictor):
    def _predict(self, image, image_name):
        return self._validate_output(self.network(self.prepare_input(image)), [1], image_name).item()


class CoverTask(Task):
    validation_score_name = "agreement"
    default_recipe = Recipe(lr=0.02, batch=4, resize=16)
    default_loss = staticmethod(F.l1_loss)
    patch_sampler = CoverSampler
    predictor = CoverPredictor
    output_description = "B"

    def collate_targets(self, targets, device):
        return torch.tensor(targets, device=device)

    def compute_validation_score(self, results, class_count):
        return 1 - float(np.mean([F.l1_loss(output, target).item() for output, target in results]))

    def get_output_shapes(self, output, image_size, class_count):
        return get_shape(output), [1]

    def create_probe_target(self, patch_size, class_count):
        return 0.5
