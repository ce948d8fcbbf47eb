"""Drawing of the panels that the report shows side by side."""

from collections.abc import Sequence
from dataclasses import replace

from weedbench.data.scheme import RESTORATION_SOURCES
from weedbench.results.panels import RunPanels, SamplePanels, StoredPanel
from weedbench.tasks.base import Task
from weedbench.visualization.drawing import Panel, fit_image
from weedbench.visualization.samples import (
    FULL_WINDOW,
    PANEL_SIZE,
    VisualizationSample,
    Window,
    find_informative_window,
)

WINDOW_SIZE = (240, 320)
GROUND_TRUTH_TITLE = "ground truth"


def draw_run_panels(task: Task, samples: Sequence[VisualizationSample], classes: Sequence[str]) -> RunPanels:
    return RunPanels(
        samples=[_draw_sample_panels(task, sample, classes) for sample in samples], legend=task.build_legend(classes)
    )


def draw_view_panels(sample: VisualizationSample, window: Window) -> list[Panel]:
    return [
        (sample.get_view_title(name), fit_image(image[window], PANEL_SIZE)) for name, image in sample.rgb_images.items()
    ]


def _draw_sample_panels(task: Task, sample: VisualizationSample, classes: Sequence[str]) -> SamplePanels:
    """The window depends only on the sharp image and the labels, so it is equal for all rows of a ranking group."""
    window = find_informative_window(sample, WINDOW_SIZE) if task.has_dense_output else FULL_WINDOW
    views = draw_view_panels(sample, window)
    unrestored_images = {name: image for name, image in sample.images.items() if name not in RESTORATION_SOURCES}
    *sharp_views, test_view = views[: len(unrestored_images)]
    unrestored_panels = task.draw_panels(replace(sample, images=unrestored_images), classes, window)
    ground_truth = [panel for panel in unrestored_panels if panel[0] == GROUND_TRUTH_TITLE]

    panels = [panel for panel in task.draw_panels(sample, classes, window) if panel[0] != GROUND_TRUTH_TITLE]
    if ground_truth or not panels:  # otherwise the task's panel is the input, with the outcome as its title
        panels.insert(0, views[-1])
    rows, columns = (range(length)[span] for length, span in zip(sample.model_input.shape, window, strict=False))
    return SamplePanels(
        id=sample.sample.id,
        window=f"x {columns.start} to {columns.stop}, y {rows.start} to {rows.stop}",
        reference=[StoredPanel.from_image(*panel) for panel in (test_view, *ground_truth, *sharp_views)],
        pipeline=[StoredPanel.from_image(*panel) for panel in panels],
    )
