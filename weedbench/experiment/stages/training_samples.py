"""The sample images that TensorBoard shows during a training."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from weedbench.data.sample import Pixels
from weedbench.experiment.stages.network import NetworkStage
from weedbench.metrics.detection import CONFIDENCE_THRESHOLD
from weedbench.training.tensorboard import Pipeline
from weedbench.visualization.false_color import convert_to_rgb


def draw_training_samples(stages: Sequence[NetworkStage], pipeline: Pipeline, patches: list[Pixels]) -> Pixels:
    """Draw a row of `patches`, and below it a row for the results of each network. `stages` match `pipeline`."""
    bands = stages[0].config.bands
    rows = [[convert_to_rgb(patch, bands) for patch in patches]]
    for stage, (network, geometry) in zip(stages, pipeline, strict=True):
        copy = stage.build_network()
        copy.load_state_dict(network.state_dict())
        hardware = stage.context.hardware.training_hardware
        predictor = stage.task.predictor(stage.config, copy, geometry, hardware, len(stage.classes))
        predictions = [predictor(patch) for patch in patches]
        if stage.task.spec.predicts_classes:
            rows.append([_draw_overlay(stage, *pair) for pair in zip(rows[-1], predictions, strict=True)])
        else:
            patches = predictions
            rows.append([convert_to_rgb(patch, bands) for patch in patches])
    return np.vstack([np.hstack(row) for row in rows])


def _draw_overlay(stage: NetworkStage, pixels: Pixels, prediction: object) -> Pixels:
    image = Image.fromarray(pixels)
    stage.task.draw_overlay(
        image, stage.task.unpack_prediction(pixels, prediction, CONFIDENCE_THRESHOLD), stage.classes
    )
    return np.asarray(image)
