"""The stage that applies a model to the images of a view."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from weedbench.data.images import open_image
from weedbench.data.sample import Sample
from weedbench.experiment.stages.base import Stage
from weedbench.experiment.stages.network import NetworkStage
from weedbench.experiment.stages.views import View, get_image_path, write_images
from weedbench.plugins.config import ComponentConfig
from weedbench.utils.files import write_json
from weedbench.utils.progress import track_progress

PREDICTIONS_FILENAME = "predictions.json"


class PredictStage(Stage):
    name = "predict"
    revision = 2

    def __init__(self, view: View, model: NetworkStage, preprocess: ComponentConfig | None) -> None:
        self.view = view
        self.model = model
        self.preprocess = preprocess
        transfer = view.context.transfer
        # The index of each of the model's classes in the dataset of `view`.
        self.class_indices = transfer.map_class_indices(model.class_indices) if transfer else model.class_indices
        parameters = [
            model.config.fingerprint,
            preprocess.fingerprint if preprocess else None,
            view.image_hash,
            view.context.hardware.numerics,
        ]
        title = f"predict {view.name} {view.split} images with {model.config.label}"
        super().__init__(view.context, title, parameters, [model, model.onnx_stage, view.stage])

    @property
    def is_in_dataset_order(self) -> bool:
        """Whether the model's classes are those of the view's dataset, in order, apart from an omitted background."""
        class_count = len(self.context.dataset.classes)
        return self.class_indices == list(range(class_count - len(self.class_indices), class_count))

    def compute_result(self, directory: Path) -> dict[str, Any]:
        predictor = self.model.create_predictor()
        preprocess = self.preprocess.build() if self.preprocess else None

        def predict_sample(sample: Sample) -> Any:
            return predictor(preprocess(sample.image) if preprocess else sample.image, sample.id)

        samples = self.view.load_samples()
        if self.model.task.has_dense_output:
            write_images(directory, samples, predict_sample, self.title)
        else:
            predictions = {sample.id: predict_sample(sample) for sample in track_progress(samples, self.title)}
            write_json(directory / PREDICTIONS_FILENAME, predictions)
        return {}

    def load_prediction(self, sample: Sample) -> Any:
        """Return the prediction for `sample`, with the dataset's class indices."""
        if self.model.task.has_dense_output:
            with open_image(get_image_path(self.get_entry().directory, sample)) as image:
                prediction = np.asarray(image)
        else:
            prediction = self._stored_predictions[sample.id]
        return self.model.task.map_labels(prediction, self.class_indices)

    @cached_property
    def _stored_predictions(self) -> dict[str, Any]:
        return json.loads((self.get_entry().directory / PREDICTIONS_FILENAME).read_bytes())
