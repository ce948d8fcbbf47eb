"""Detection post-processing: shared thresholds, non-maximum suppression and merging across tiles."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torchvision.ops import batched_nms, box_iou

MIN_SCORE = 0.01
"""Detections with a lower score are discarded."""

NMS_IOU = 0.5
"""The IoU above which non-maximum suppression discards the lower-scoring of two boxes of one class."""

MAX_CANDIDATES = 5000
TILE_MATCH_IOU = 0.5  # of two tiles' boxes, clipped to the intersection of the tiles
BORDER_MARGIN_FRACTION = 0.02  # of the tile size: a box this close to an inner tile border counts as truncated

Detections = dict[str, Tensor]
"""`boxes` (N x 4, xyxy in pixels), `scores` and 0-based `labels`."""


def is_detection_list(output: Any) -> bool:
    """Return whether a network's output is a list with one `Detections` per image."""
    return isinstance(output, list) and len(output) > 0 and all(isinstance(item, dict) for item in output)


def suppress_detections(detections: Detections) -> Detections:
    """Discard empty boxes and scores below `MIN_SCORE`, then apply per-class non-maximum suppression at `NMS_IOU`.

    Args:
        detections: One image's `boxes` (N x 4, xyxy in pixels), `scores` (N) and 0-based `labels` (N).

    Returns:
        The remaining detections, with the same keys, in descending order of score.
    """
    boxes = detections["boxes"].float()
    scores = detections["scores"].float()
    labels = detections["labels"].long()
    has_area = (boxes[:, 2:] > boxes[:, :2]).all(1)
    indices = ((scores >= MIN_SCORE) & has_area).nonzero()[:, 0]
    indices = indices[batched_nms(boxes[indices], scores[indices], labels[indices], NMS_IOU)]
    return {"boxes": boxes[indices], "scores": scores[indices], "labels": labels[indices]}


def detections_from(boxes: Tensor, class_scores: Tensor) -> Detections:
    """Select one image's detections from its 5,000 highest-scoring pairs of a candidate box and a class.

    Args:
        boxes: N x 4 candidate boxes, xyxy in pixels.
        class_scores: N x classes scores in [0, 1].

    Returns:
        `boxes`, `scores` and 0-based `labels` after `suppress_detections`.
    """
    scores, indices = class_scores.flatten().topk(min(MAX_CANDIDATES, class_scores.numel()))
    class_count = class_scores.shape[1]
    candidates = {"boxes": boxes[indices // class_count], "scores": scores, "labels": indices % class_count}
    return suppress_detections(candidates)


def clip_boxes(boxes: Tensor, window: Sequence[float] | Tensor) -> Tensor:
    """Clip xyxy `boxes` to the xyxy `window`."""
    window = torch.as_tensor(window).to(boxes)
    return boxes.clamp(window[:2].repeat(2), window[2:].repeat(2))


def merge_tile_detections(tile_detections: Sequence[Detections], windows: Tensor) -> Detections:
    """Merge the detections of overlapping tiles into one box per object. All coordinates refer to the whole image.

    An object gets its highest-scoring box that no tile border truncates, or else the enclosing box of all its boxes.
    """
    boxes, scores, labels = (
        torch.cat([detections[key] for detections in tile_detections]) for key in ("boxes", "scores", "labels")
    )
    box_counts = [len(detections["boxes"]) for detections in tile_detections]
    tile_indices = torch.repeat_interleave(torch.tensor(box_counts))
    margin = BORDER_MARGIN_FRACTION * (windows[:, 2:] - windows[:, :2]).max()
    is_near_border = (boxes - windows[tile_indices]).abs() <= margin
    is_inner_border = windows[tile_indices] != _compute_enclosing_box(windows)
    is_truncated = (is_near_border & is_inner_border).any(1).tolist()

    matches = _match_boxes({"boxes": boxes, "scores": scores, "labels": labels}, box_counts, windows)
    get_score = scores.tolist().__getitem__
    best_indices = []
    merged_boxes = []
    for index, cluster in _cluster_boxes(matches, tile_indices.tolist()).items():
        if index == max(cluster, key=get_score):
            complete = sorted((member for member in cluster if not is_truncated[member]), key=get_score)
            best_indices.append(index)
            merged_boxes.append(boxes[complete[-1]] if complete else _compute_enclosing_box(boxes[cluster]))
    if merged_boxes:
        boxes = torch.stack(merged_boxes)
    return suppress_detections({"boxes": boxes, "scores": scores[best_indices], "labels": labels[best_indices]})


def _compute_enclosing_box(boxes: Tensor) -> Tensor:
    return torch.cat([boxes[:, :2].amin(0), boxes[:, 2:].amax(0)])


def _find_overlapping_tiles(windows: Tensor) -> Iterator[tuple[int, int]]:
    for first, window in enumerate(windows):
        later_indices = box_iou(window[None], windows[first + 1 :])[0].nonzero()[:, 0] + first + 1
        yield from ((first, second) for second in later_indices.tolist())


def _match_boxes(detections: Detections, box_counts: list[int], windows: Tensor) -> list[tuple[float, int, int]]:
    """Return the affinity and both indices of each pair of boxes in different tiles that may show one object."""
    boxes, scores, labels = (detections[key] for key in ("boxes", "scores", "labels"))
    indices_by_tile = torch.arange(len(boxes)).split(box_counts)
    matches: list[tuple[float, int, int]] = []
    for first_tile, second_tile in _find_overlapping_tiles(windows):
        first = indices_by_tile[first_tile]
        second = indices_by_tile[second_tile]
        if len(first) and len(second):
            intersection = clip_boxes(windows[first_tile], windows[second_tile])
            iou = box_iou(clip_boxes(boxes[first], intersection), clip_boxes(boxes[second], intersection))
            rows, columns = ((iou > TILE_MATCH_IOU) & (labels[first, None] == labels[second])).nonzero().T
            affinity = iou[rows, columns] * scores[first[rows]] * scores[second[columns]]
            matches += zip(affinity.tolist(), first[rows].tolist(), second[columns].tolist(), strict=True)
    return matches


def _cluster_boxes(matches: list[tuple[float, int, int]], tile_indices: list[int]) -> dict[int, list[int]]:
    """Map each box index to its cluster. Clusters merge in descending affinity, with at most one box per tile."""
    clusters = {index: [index] for index in range(len(tile_indices))}
    for _, first, second in sorted(matches, reverse=True):
        first_tiles = {tile_indices[index] for index in clusters[first]}
        if first_tiles.isdisjoint(tile_indices[index] for index in clusters[second]):
            merged = clusters[first] + clusters[second]
            clusters |= dict.fromkeys(merged, merged)
    return clusters
