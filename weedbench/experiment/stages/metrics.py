"""The stages that compute per-image statistics of accuracy and image quality."""

from abc import abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, ClassVar

from weedbench.data.sample import Sample
from weedbench.experiment.stages.base import Stage
from weedbench.experiment.stages.prediction import PredictStage
from weedbench.experiment.stages.views import View
from weedbench.metrics.artifacts import find_restoration_artifact
from weedbench.metrics.base import Statistics, load_metric
from weedbench.task_specs import RESTORATION
from weedbench.utils.progress import track_progress


class MetricStage(Stage):
    """Its result holds the statistics of each image of `view`, by sample id."""

    view: View
    max_thread_count: ClassVar[int] = 1  # each thread holds one sample's images in memory

    @abstractmethod
    def compute_statistics(self, sample: Sample, sharp: Sample) -> Statistics:
        """Return the statistics of the view's `sample`, whose original is `sharp`."""

    def compute_result(self, directory: Path) -> dict[str, Any]:
        samples = self.view.load_samples()
        thread_count = min(self.max_thread_count, self.context.hardware.threads)
        with ThreadPoolExecutor(thread_count) as pool:
            map_samples = pool.map if thread_count > 1 else map
            results = track_progress(
                map_samples(self.compute_statistics, samples, self.view.sharp_samples), self.title, len(samples)
            )
            return {sample.id: statistics for sample, statistics in zip(samples, results, strict=True)}


class ScoreStage(MetricStage):
    name = "score"
    revision = 1
    max_thread_count = 4  # decoding the masks takes most of the time

    def __init__(self, predictions: PredictStage) -> None:
        self.view = predictions.view
        self.predictions = predictions
        self.class_count = len(predictions.context.dataset.classes)
        title = f"score {predictions.model.config.label} on {self.view.name} {self.view.split} images"
        parameters: list[Any] = [self.view.content_hash, self.class_count]
        if not predictions.is_in_dataset_order:
            parameters.append(predictions.class_indices)
        super().__init__(predictions.context, title, parameters, [predictions])

    def compute_statistics(self, sample: Sample, sharp: Sample) -> Statistics:
        metric = load_metric(self.predictions.model.task.spec)
        return metric.compute_statistics(sample, self.predictions.load_prediction(sample), self.class_count)


class QualityStage(MetricStage):
    name = "quality"
    revision = 1
    max_thread_count = 2  # decoding takes about half of the time, and uses one core

    def __init__(self, view: View) -> None:
        self.is_aligned = not view.uses_paired_images or view.context.dataset.aligned_pairs
        parameters = view.image_hash if self.is_aligned else [view.image_hash, "unaligned"]
        super().__init__(view.context, f"PSNR and SSIM of {view.name} images", parameters, [view.stage])
        self.view = view

    def compute_statistics(self, sample: Sample, sharp: Sample) -> Statistics:
        statistics = load_metric(RESTORATION).compute_statistics(sharp, sample.image, class_count=0)
        # Between separate shots, both scores would measure the misalignment.
        return statistics if self.is_aligned else statistics | {"ssim": None, "exclude_psnr": True}


class ArtifactStage(Stage):
    """Lists the images in which a deblurrer left a restoration artifact."""

    name = "artifacts"
    revision = 1

    def __init__(self, view: View, source: View) -> None:
        title = f"find restoration artifacts in {view.name} images"
        super().__init__(view.context, title, view.image_hash, [view.stage, source.stage])
        self.view = view
        self.source = source

    def compute_result(self, directory: Path) -> dict[str, Any]:
        pairs = list(zip(self.source.load_samples(), self.view.load_samples(), strict=True))
        ids = [
            restored.id
            for source, restored in track_progress(pairs, self.title)
            if find_restoration_artifact(source.image, restored.image)
        ]
        return {"ids": ids}


def collect_statistics(stages: Sequence[MetricStage]) -> list[Statistics]:
    """Merge the statistics of `stages`, which share a view, for each of its images."""
    view = stages[0].view
    return [
        {"id": sample.id, "group": sample.group, "view": view.name}
        | {name: value for stage in stages for name, value in stage.get_entry().result[sample.id].items()}
        for sample in view.sharp_samples
    ]
