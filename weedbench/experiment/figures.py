"""The figures of one trial. They are drawn while its images are cached, so that a report needs only the results."""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from weedbench.data.scheme import RESTORATION_SOURCES
from weedbench.experiment.panels import draw_run_panels, draw_view_panels
from weedbench.experiment.stages.metrics import collect_statistics
from weedbench.experiment.stages.views import create_view
from weedbench.experiment.trial import Trial
from weedbench.metrics.base import load_metric
from weedbench.metrics.quality import compute_mse
from weedbench.results.panels import write_panels
from weedbench.results.schema import Record
from weedbench.tasks import load_task
from weedbench.tasks.base import Task
from weedbench.utils.files import write_atomically
from weedbench.visualization.drawing import fit_image, save_image_grid
from weedbench.visualization.gradcam import compute_grad_cam, draw_heatmap
from weedbench.visualization.samples import FULL_WINDOW, PANEL_SIZE, VisualizationSample, find_informative_window

EXTREME_COUNT = 2  # of the best images, and of the worst
OVERVIEW_WINDOW_SIZE = (240, 320)  # dense outputs are cropped, since downscaling would hide the blur
SLIDER_WINDOW_SIZE = (400, 640)
GRAD_CAM_INPUT_SIZE = 160
MAX_THREAD_COUNT = 2  # for decoding images


def draw_trial_figures(trial: Trial, record: Record, directory: Path) -> None:
    task = load_task(trial.task_spec.kind)
    view = trial.test_views[-1]
    source_name = RESTORATION_SOURCES.get(view.name, view.name)
    samples_by_view = {
        name: create_view(trial.context, "test", name, trial.deblurrer_stage).load_samples()
        for name in dict.fromkeys(["sharp", source_name, view.name])
    }
    predictions = trial.create_predict_stage(view)
    image_count = len(view.sharp_samples)

    def load_sample(view_names: Iterable[str], index: int) -> VisualizationSample:
        sample = samples_by_view[view.name][index]
        images = {name: samples_by_view[name][index].image for name in view_names}
        prediction = predictions.load_prediction(sample) if predictions else None
        dataset = trial.context.dataset
        roles = dataset.get_class_roles()
        return VisualizationSample(sample, images, prediction, roles, dataset.bands, dataset.as_captured)

    def load_samples(view_names: Iterable[str], indices: Iterable[int]) -> list[VisualizationSample]:
        with ThreadPoolExecutor(min(MAX_THREAD_COUNT, trial.context.hardware.threads)) as pool:
            return list(pool.map(partial(load_sample, view_names), indices))

    indices = {index * image_count // task.overview_image_count for index in range(task.overview_image_count)}
    overview_samples = load_samples(samples_by_view, sorted(indices))
    write_panels(directory, draw_run_panels(task, overview_samples, record.classes))
    _draw_overview(task, overview_samples, record.classes, trial.title, directory / "overview.png")

    metric = load_metric(task.spec)
    statistics = collect_statistics(trial.metric_stages[-1])
    scores = [metric.aggregate([image], record.classes)[task.spec.score] for image in statistics]
    if titles := _find_extremes(scores):
        captions = [f"{title}, {task.spec.score} {scores[index]:.3f}" for index, title in titles.items()]
        extremes = list(zip(captions, load_samples([view.name], titles), strict=True))
        _draw_extremes(task, extremes, record.classes, trial.title, directory / "extremes.png")

    if view.name == "sharp":
        return
    blurriest = max(overview_samples, key=lambda sample: compute_mse(sample.model_input, sample.rgb_images["sharp"]))
    if view.name in RESTORATION_SOURCES:
        window = find_informative_window(blurriest, SLIDER_WINDOW_SIZE)
        for filename, view_name in (("before.png", source_name), ("after.png", view.name)):
            with write_atomically(directory / filename) as temporary_path:
                Image.fromarray(blurriest.rgb_images[view_name][window]).save(temporary_path, "PNG")
    with suppress(RuntimeError):  # a network without gradients is still recorded
        _draw_grad_cam(trial, blurriest, directory / "gradcam.png")


def _find_extremes(scores: Sequence[float]) -> dict[int, str]:
    """Return "best" or "worst" by index, for the highest and the lowest defined scores."""
    ranking = sorted((index for index, score in enumerate(scores) if np.isfinite(score)), key=lambda i: -scores[i])
    return dict.fromkeys(ranking[:EXTREME_COUNT], "best") | dict.fromkeys(ranking[-EXTREME_COUNT:], "worst")


def _draw_overview(
    task: Task, samples: Sequence[VisualizationSample], classes: Sequence[str], caption: str, path: Path
) -> None:
    """Draw a row per sample: each view of its image, then the task's panels."""
    rows = []
    for sample in samples:
        window = find_informative_window(sample, OVERVIEW_WINDOW_SIZE) if task.has_dense_output else FULL_WINDOW
        (title, image), *panels = draw_view_panels(sample, window)
        rows.append([(f"{title}: {sample.sample.id}", image), *panels, *task.draw_panels(sample, classes, window)])
    save_image_grid(path, caption, rows, task.build_legend(classes))


def _draw_extremes(
    task: Task, samples: Sequence[tuple[str, VisualizationSample]], classes: Sequence[str], caption: str, path: Path
) -> None:
    """Draw a column per titled sample, with whole images."""
    columns = [
        [(title, fit_image(sample.model_input, PANEL_SIZE)), *task.draw_error_panels(sample, classes)]
        for title, sample in samples
    ]
    save_image_grid(path, caption, list(zip(*columns, strict=True)), task.build_error_legend(classes))


def _draw_grad_cam(trial: Trial, sample: VisualizationSample, path: Path) -> None:
    predictions = trial.create_predict_stage(trial.test_views[-1])
    if predictions is None or not predictions.is_in_dataset_order:
        return
    model = predictions.model
    geometry = model.get_record().framing
    size = round((geometry.tile or GRAD_CAM_INPUT_SIZE) / geometry.scale)
    window = FULL_WINDOW if geometry.resize else find_informative_window(sample, (size, size))
    if (attribution := model.task.select_attribution(sample, model.classes, window)) is None:
        return
    description, compute_target = attribution
    network = model.load_network()
    preprocess = trial.preprocess.build() if trial.preprocess else np.asarray
    panels = []
    for name, image in sample.images.items():
        if (heatmap := compute_grad_cam(network, preprocess(image)[window], geometry, compute_target)) is None:
            return
        panels.append((sample.get_view_title(name), draw_heatmap(sample.rgb_images[name][window], heatmap)))
    save_image_grid(path, f"Grad-CAM of {description} in {sample.sample.id}", [panels], {})
