"""Selection among candidate models on the validation split. Only the best is evaluated on the test split."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from weedbench.data.scheme import VARIANT_VIEWS
from weedbench.experiment.cross_validation import CrossValidation
from weedbench.experiment.stages.metrics import ScoreStage, collect_statistics
from weedbench.experiment.stages.views import create_view
from weedbench.experiment.trial import ModelSelection, Trial
from weedbench.metrics.base import load_metric


def create_validation_stages(trial: Trial) -> list[ScoreStage]:
    """Score the image variant that the model trains on, so that one selection serves every test variant."""
    names = VARIANT_VIEWS["blurred" if trial.scheme.train == "augmented" else trial.scheme.train]
    predictions = [
        fold.create_predict_stage(create_view(fold.training_context, "val", name, fold.deblurrer_stage))
        for fold in trial.list_folds()
        for name in names
    ]
    return [ScoreStage(stage) for stage in predictions if stage]


def select_best_trial(candidates: Sequence[Trial]) -> Trial:
    """Return the best candidate, set to retrain on the train and val splits up to its best validation step."""
    if isinstance(candidates[0], CrossValidation):
        # Each fold selects for itself, since its validation images are test images of other folds.
        groups = zip(*(trial.list_folds() for trial in candidates), strict=True)
        return CrossValidation.from_folds([select_best_trial(group) for group in groups])
    scores = [_compute_validation_score(trial) for trial in candidates]
    models = tuple(trial.model for trial in candidates if trial.model)
    labels = [model.label for model in models]
    best = candidates[int(np.argmax(scores))]
    assert best.model_stage is not None
    training = best.model_stage.get_record().training
    best_step = training.best_step if training else None
    return replace(best, selection=ModelSelection(dict(zip(labels, scores, strict=True)), best_step, models))


def _compute_validation_score(trial: Trial) -> float:
    images = [image for stage in create_validation_stages(trial) for image in collect_statistics([stage])]
    scores = load_metric(trial.task_spec).aggregate(images, trial.training_context.dataset.classes)
    return float(np.nan_to_num(scores[trial.task_spec.score]))
