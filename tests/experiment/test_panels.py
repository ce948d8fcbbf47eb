import io

import numpy as np
from PIL import Image

from weedbench.data.sample import Sample
from weedbench.experiment.panels import draw_run_panels
from weedbench.tasks import load_task
from weedbench.visualization.samples import VisualizationSample

CLASSES = ["soil", "weed"]
MASK = np.zeros((240, 640), np.uint8)
MASK[:, 500:] = 1


def draw_panels(kind, prediction, view_names):
    images = {name: np.full((*MASK.shape, 3), 50 * index, np.uint8) for index, name in enumerate(view_names)}
    sample = Sample("a", images["sharp"], mask=MASK, label=1)
    samples = [VisualizationSample(sample, images, prediction, ["background", "weed"])]
    return draw_run_panels(load_task(kind), samples, CLASSES).samples[0]


def test_window_and_reference_do_not_depend_on_pipeline():
    plain = draw_panels("segmenter", np.zeros_like(MASK), ["sharp", "blurred"])
    restored = draw_panels("segmenter", MASK, ["sharp", "blurred", "restored"])
    assert (plain.window, plain.reference) == (restored.window, restored.reference)
    assert [panel.title for panel in plain.reference] == ["blurred", "ground truth", "sharp"]
    assert [panel.title for panel in restored.pipeline] == ["restored", "prediction", "errors"]


def test_exact_prediction_equals_ground_truth_panel():
    panels = draw_panels("segmenter", MASK, ["sharp"])
    assert panels.pipeline[1].png == panels.reference[1].png
    assert len(Image.open(io.BytesIO(panels.pipeline[1].png)).getcolors()) == 2


def test_classifier_has_one_panel_with_its_outcome():
    assert [panel.title for panel in draw_panels("classifier", 0, ["sharp"]).pipeline] == ["weed: predicted soil"]
