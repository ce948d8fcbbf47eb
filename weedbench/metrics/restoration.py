"""Image quality against the sharp image: PSNR, SSIM and, in a record that holds it itself, LPIPS."""

import math
from collections.abc import Sequence
from typing import NotRequired, TypedDict

import numpy as np
from numpy.typing import NDArray

from weedbench.data.sample import Pixels, Sample
from weedbench.metrics.base import Metric, Resamples, Scores, Statistics
from weedbench.metrics.confusion import average_weighted

QUALITY_SCORES = ("psnr", "ssim", "lpips")
MIN_MSE = 1e-10  # limits the PSNR of an exact restoration to 100 dB


class RestorationStatistics(TypedDict):
    mse: float
    ssim: float | None
    lpips: NotRequired[float | None]
    exclude_psnr: NotRequired[bool]  # whether the image is blank, or is not aligned with its sharp image


class RestorationMetric(Metric):
    statistics_type = RestorationStatistics

    def compute_statistics(self, target: Sample, prediction: Pixels, class_count: int) -> Statistics:
        from weedbench.metrics.quality import compute_mse, compute_ssim

        sharp = target.image
        is_blank = all((row == sharp[0, 0]).all() for row in sharp)
        return {
            "mse": compute_mse(prediction, sharp),
            "ssim": compute_ssim(prediction, sharp),
            "exclude_psnr": is_blank,
        }

    def aggregate(self, statistics: Sequence[Statistics], classes: Sequence[str]) -> Scores:
        """Average each score over the images for which it is defined."""
        weights = np.ones(len(statistics))
        return {score: float(average_weighted(_list_scores(statistics, score), weights)) for score in QUALITY_SCORES}

    def compute_resampled_score(
        self, statistics: Sequence[Statistics], classes: Sequence[str], score: str, resamples: Resamples
    ) -> NDArray[np.float64]:
        return average_weighted(_list_scores(statistics, score), resamples.weights)


def _list_scores(statistics: Sequence[Statistics], score: str) -> NDArray[np.float64]:
    """Return `score` of each image, or NaN. A set that includes the sharp images themselves has no PSNR."""
    if score != "psnr":
        return np.array([image.get(score) for image in statistics], np.float64)
    if any(image.get("view") == "sharp" and not image["mse"] for image in statistics):
        return np.full(len(statistics), np.nan)
    return np.array([_compute_psnr(image) for image in statistics])


def _compute_psnr(image: Statistics) -> float:
    is_unchanged_by_blur = image.get("view") == "blurred" and not image["mse"]
    if is_unchanged_by_blur or image.get("exclude_psnr"):
        return math.nan
    return -10 * math.log10(max(image["mse"], MIN_MSE))
