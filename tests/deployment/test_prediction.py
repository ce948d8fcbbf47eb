import numpy as np
import pytest

from tests.deployment.helpers import SOIL, WEED
from weedbench.deployment.prediction import Prediction
from weedbench.tasks import load_task

CLASSES = ["soil", "crop", "weed"]


@pytest.fixture
def prediction():
    """Return a prediction whose left half is weed, on a restored image that differs from the input."""
    mask = np.zeros((4, 6), np.uint8)
    mask[:, :3] = 2
    task_outputs = [
        (load_task("deblurrer"), {"restored": np.full((4, 6, 3), SOIL, np.uint8)}),
        (load_task("segmenter"), {"mask": mask}),
    ]
    return Prediction(np.full((4, 6, 3), WEED, np.uint8), CLASSES, task_outputs)


def test_outputs_contains_outputs_of_every_network(prediction):
    assert prediction.outputs.keys() == {"restored", "mask"}


@pytest.mark.parametrize("name", ["boxes", "scores", "labels", "label"])
def test_output_of_another_task_is_none(name, prediction):
    assert getattr(prediction, name) is None


def test_summary_contains_cover_of_each_class(prediction):
    assert prediction.summary == {"cover_soil": 0.5, "cover_crop": 0, "cover_weed": 0.5}


def test_overlay_tints_plants_on_restored_image(prediction):
    overlay = prediction.overlay()
    assert overlay.getpixel((0, 0)) != SOIL
    assert overlay.getpixel((5, 0)) == SOIL


def test_overlay_does_not_modify_outputs(prediction):
    prediction.overlay()
    assert (prediction.restored == SOIL).all()


def test_summary_contains_class_name_of_classifier():
    prediction = Prediction(np.zeros((4, 6, 3), np.uint8), CLASSES, [(load_task("classifier"), {"label": 1})])
    assert prediction.label == 1
    assert prediction.summary == {"class": "crop"}
