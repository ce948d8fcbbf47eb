"""The inference of torchvision's detectors up to the final suppression, in a form that exports to ONNX.

torchvision filters boxes, so its shapes depend on the data. Here a discarded box keeps its row, with a score of 0.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.rpn import concat_box_prediction_layers
from torchvision.ops import nms, roi_align
from torchvision.ops.poolers import LevelMapper

CandidateFunction = Callable[[Any, Tensor], tuple[Tensor, Tensor]]
"""From a torchvision model and a batch of one image to N x 4 boxes and N x classes scores."""

DISCARDED_LOGIT = -1e30
MIN_BOX_SIZE = 1e-2  # of a detection in torchvision's Faster R-CNN


def compute_ssd_candidates(model: Any, image: Tensor) -> tuple[Tensor, Tensor]:
    feature_maps = list(model.backbone(image).values())
    outputs = model.head(feature_maps)
    anchors = _create_anchors(model.anchor_generator, image, feature_maps)
    boxes = _clip_boxes(model.box_coder.decode_single(outputs["bbox_regression"][0], anchors), image)
    scores = outputs["cls_logits"][0].softmax(1)[:, 1:]
    limit = model.topk_candidates  # per class
    min_scores = F.pad(scores, [0, 0, 0, limit]).topk(limit, 0).values[-1]
    return boxes, scores * (scores >= min_scores)


def compute_faster_rcnn_candidates(model: Any, image: Tensor) -> tuple[Tensor, Tensor]:
    """Return a row for each pair of a proposal and a class, since each class has its own box."""
    feature_maps = list(model.backbone(image).values())
    proposals, is_proposal = _select_proposals(model.rpn, image, feature_maps)
    heads = model.roi_heads
    strides = model.backbone.features.feature_info.reduction()
    regions = _pool_regions(heads.box_roi_pool, feature_maps, strides, proposals)
    logits, offsets = heads.box_predictor(heads.box_head(regions))
    boxes = _clip_boxes(heads.box_coder.decode_single(offsets[:, 4:], proposals).reshape(-1, 4), image)
    scores = logits.softmax(1)[:, 1:] * is_proposal[:, None]
    one_hot_scores = (scores[:, :, None] * torch.eye(scores.shape[1], device=image.device)).flatten(0, 1)
    return boxes, one_hot_scores * _has_min_size(boxes, MIN_BOX_SIZE)[:, None]


def _select_proposals(rpn: Any, image: Tensor, feature_maps: list[Tensor]) -> tuple[Tensor, Tensor]:
    """Return `post_nms_top_n` boxes, and whether each is a proposal rather than padding."""
    level_limit = rpn.pre_nms_top_n()
    anchors = _create_anchors(rpn.anchor_generator, image, feature_maps)
    logit_maps, offset_maps = rpn.head(feature_maps)
    logits, offsets = concat_box_prediction_layers(logit_maps, offset_maps)
    boxes = _clip_boxes(rpn.box_coder.decode_single(offsets, anchors), image)

    level_logits = []
    level_boxes = []
    start = 0
    for logit_map in logit_maps:
        end = start + logit_map.numel()
        padded_logits = F.pad(logits[start:end, 0], [0, level_limit], value=DISCARDED_LOGIT)
        # Unlike topk, a stable sort orders equal logits as ONNX does.
        indices = padded_logits.sort(descending=True, stable=True).indices[:level_limit]
        level_logits.append(padded_logits[indices])
        level_boxes.append(F.pad(boxes[start:end], [0, 0, 0, level_limit])[indices])
        start = end
    boxes = torch.cat(level_boxes)
    is_valid = _has_min_size(boxes, rpn.min_size)
    logits = torch.where(is_valid, torch.cat(level_logits), DISCARDED_LOGIT)

    # Each level is shifted to its own region, so that it is suppressed independently.
    levels = torch.arange(len(boxes), device=image.device) // level_limit
    kept_indices = nms(boxes + levels[:, None] * (boxes.max() + 1), logits, rpn.nms_thresh)
    count = rpn.post_nms_top_n()
    indices = F.pad(kept_indices, [0, count], value=-1)[torch.arange(count, device=image.device)]
    return boxes[indices], is_valid[indices] & (indices >= 0)


def _pool_regions(pooler: Any, feature_maps: list[Tensor], strides: list[int], boxes: Tensor) -> Tensor:
    """Pool each box from every level, and keep the level that `pooler` assigns to it."""
    min_level, max_level = (round(math.log2(stride)) for stride in (strides[0], strides[-1]))
    levels = LevelMapper(min_level, max_level, pooler.canonical_scale, pooler.canonical_level)([boxes])
    indexed_boxes = F.pad(boxes, [1, 0])  # the first column is the image's index
    level_regions = [
        roi_align(feature_map, indexed_boxes, pooler.output_size, 1 / stride, pooler.sampling_ratio)
        for feature_map, stride in zip(feature_maps, strides, strict=True)
    ]
    return torch.stack(level_regions)[levels, torch.arange(len(boxes), device=boxes.device)]


def _create_anchors(generator: Any, image: Tensor, feature_maps: list[Tensor]) -> Tensor:
    return generator(ImageList(image, [image.shape[2:]]), feature_maps)[0]


def _clip_boxes(boxes: Tensor, image: Tensor) -> Tensor:
    height, width = image.shape[2:]
    return torch.minimum(boxes.clamp(min=0), torch.tensor([width, height] * 2, device=boxes.device))


def _has_min_size(boxes: Tensor, min_size: float) -> Tensor:
    return (boxes[:, 2:] - boxes[:, :2]).amin(1) >= min_size
