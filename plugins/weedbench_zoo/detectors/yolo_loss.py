"""YOLOv4's box decoding, target assignment and losses."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import box_convert, box_iou, complete_box_iou_loss

ANCHOR_MATCH_IOU = 0.213  # besides the best anchor, a box is assigned to every anchor above this shape IoU
IGNORE_IOU = 0.7  # an unassigned prediction above this IoU with a target box has no objectness loss
CIOU_WEIGHT = 2.0
# The weights of the squared-error loss, as in YOLOv1.
COORDINATE_WEIGHT = 5.0
NO_OBJECT_WEIGHT = 0.5


@dataclass(frozen=True)
class Predictions:
    """Tensors indexed by image and candidate. Candidates are ordered by head, anchor, row and column."""

    boxes: Tensor
    objectness_logits: Tensor
    class_logits: Tensor
    grid_shapes: list[tuple[int, int]]  # the rows and columns of each head


def decode_predictions(
    head_outputs: Sequence[Tensor], anchors: Tensor, center_scales: Sequence[float], input_height: int
) -> Predictions:
    """Convert the raw head outputs to xyxy boxes in input pixels, and logits."""
    decoded_heads = []
    for output, head_anchors, scale in zip(head_outputs, anchors, center_scales, strict=True):
        batch_size, _, rows, columns = output.shape
        values = output.float().reshape(batch_size, len(head_anchors), -1, rows, columns).permute(0, 1, 3, 4, 2)
        cells = torch.stack(torch.meshgrid(torch.arange(columns), torch.arange(rows), indexing="xy"), -1).to(values)
        stride = input_height // rows
        centers = (cells + scale * values[..., :2].sigmoid() - (scale - 1) / 2) * stride
        sizes = head_anchors[:, None, None] * values[..., 2:4].clamp(max=8).exp()
        decoded_heads.append(torch.cat([centers - sizes / 2, centers + sizes / 2, values[..., 4:]], -1).flatten(1, 3))
    decoded = torch.cat(decoded_heads, 1)
    grid_shapes = [(output.shape[2], output.shape[3]) for output in head_outputs]
    return Predictions(decoded[..., :4], decoded[..., 4], decoded[..., 5:], grid_shapes)


def compute_yolo_loss(
    predictions: Predictions,
    targets: Sequence[dict[str, Tensor]],
    anchors: Tensor,
    input_shape: Sequence[int],
    squared_error: bool,
) -> Tensor:
    """Sum the loss over each image's candidates, and average it over the batch. `input_shape` is (height, width)."""
    total = predictions.boxes.new_zeros(())
    image_size = predictions.boxes.new_tensor([input_shape[1], input_shape[0]])
    for boxes, objectness_logits, class_logits, target in zip(
        predictions.boxes, predictions.objectness_logits, predictions.class_logits, targets, strict=True
    ):
        target_indices, positives = assign_targets(target["boxes"], anchors, predictions.grid_shapes, image_size)
        target_boxes = target["boxes"][target_indices]
        target_classes = F.one_hot(target["labels"][target_indices], class_logits.shape[1]).float()
        target_objectness = torch.zeros_like(objectness_logits).index_fill(0, positives, 1)
        is_positive = target_objectness > 0
        overlaps_target = (box_iou(boxes.detach(), target["boxes"]) > IGNORE_IOU).any(1)
        is_scored = is_positive | ~overlaps_target

        if squared_error:
            box_loss = COORDINATE_WEIGHT * _compute_squared_box_error(boxes[positives], target_boxes, image_size)
            weights = torch.where(is_positive, 1, NO_OBJECT_WEIGHT)
            objectness_loss = (weights * (objectness_logits.sigmoid() - target_objectness).square())[is_scored].sum()
            class_loss = (class_logits[positives].sigmoid() - target_classes).square().sum()
        else:
            box_loss = CIOU_WEIGHT * complete_box_iou_loss(boxes[positives], target_boxes, "sum")
            objectness_loss = F.binary_cross_entropy_with_logits(
                objectness_logits[is_scored], target_objectness[is_scored], reduction="sum"
            )
            class_loss = F.binary_cross_entropy_with_logits(class_logits[positives], target_classes, reduction="sum")
        total = total + box_loss + objectness_loss + class_loss
    return total / len(targets)


def _compute_squared_box_error(boxes: Tensor, target_boxes: Tensor, image_size: Tensor) -> Tensor:
    """Sum the squared errors of the normalized centers and of the square roots of the normalized sizes."""
    predicted = box_convert(boxes / image_size.repeat(2), "xyxy", "cxcywh")
    expected = box_convert(target_boxes / image_size.repeat(2), "xyxy", "cxcywh")
    center_errors = predicted[:, :2] - expected[:, :2]
    size_errors = predicted[:, 2:].clamp_min(1e-9).sqrt() - expected[:, 2:].sqrt()
    return torch.cat([center_errors, size_errors]).square().sum()


def assign_targets(
    boxes: Tensor, anchors: Tensor, grid_shapes: list[tuple[int, int]], image_size: Tensor
) -> tuple[Tensor, Tensor]:
    """Assign each box to its matching anchors, in the grid cell that contains its center.

    `image_size` is (width, height). The result is the box index and the candidate index of every assignment.
    """
    box_sizes = (boxes[:, 2:] - boxes[:, :2])[:, None]
    anchor_sizes = anchors.view(-1, 2)
    intersections = torch.minimum(box_sizes, anchor_sizes).prod(2)
    shape_ious = intersections / (box_sizes.prod(2) + anchor_sizes.prod(1) - intersections)
    is_match = (shape_ious > ANCHOR_MATCH_IOU) | (shape_ious == shape_ious.amax(1, keepdim=True))
    box_indices, anchor_indices = is_match.nonzero().T

    # The (columns, rows) of each anchor's grid, and the index of its first candidate.
    grid_sizes = torch.tensor(grid_shapes, device=boxes.device).flip(1).repeat_interleave(anchors.shape[1], 0)
    cell_counts = grid_sizes.prod(1)
    anchor_offsets = cell_counts.cumsum(0) - cell_counts

    centers = (boxes[box_indices, :2] + boxes[box_indices, 2:]) / 2
    matched_grid_sizes = grid_sizes[anchor_indices]
    columns, rows = torch.minimum((centers / image_size * matched_grid_sizes).long(), matched_grid_sizes - 1).T
    return box_indices, anchor_offsets[anchor_indices] + rows * matched_grid_sizes[:, 0] + columns
