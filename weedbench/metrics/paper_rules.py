"""The score aggregation of two papers, for comparison with their tables. Both differ from the default one."""

import numpy as np
from numpy.typing import NDArray

from weedbench.metrics.confusion import compute_class_scores

Confusions = NDArray[np.int64]  # images x classes x classes


def compute_wranet_scores(confusions: Confusions) -> dict[str, float]:
    """Average per-image scores. A class that is absent from an image has IoU 0 and makes recall undefined."""
    scores = {name: np.nan_to_num(values) for name, values in compute_class_scores(confusions).items()}
    precision = scores["precision"].mean(1)
    recall = np.where(confusions.sum(2) > 0, scores["recall"], np.nan).mean(1)
    f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-12)
    means = {"miou": scores["iou"], "mean_precision": precision, "mean_recall": recall, "f1": f1}
    return {name: float(values.mean()) for name, values in means.items()}


def compute_deblurweedseg_scores(confusions: Confusions) -> dict[str, float]:
    """Average Dice over images and classes. An absent class scores 0, unless both class sets are equal."""
    dice = compute_class_scores(confusions)["dice"]
    same_classes = ((confusions.sum(2) > 0) == (confusions.sum(1) > 0)).all(1, keepdims=True)
    return {"dice": float(np.nanmean(np.where(same_classes, dice, np.nan_to_num(dice))))}


PAPER_RULES = {"wranet": compute_wranet_scores, "deblurweedseg": compute_deblurweedseg_scores}
