import torch

from weedbench_zoo.detectors.yolo_loss import assign_targets, decode_predictions

# Two heads, at strides 16 and 32, on an image of width 96 and height 64.
ANCHORS = torch.tensor([[[4.0, 4], [8, 40], [40, 8]], [[300, 300], [32, 32], [400, 400]]])
GRID_SHAPES = [(4, 6), (2, 3)]


def get_candidate_index(head, anchor, row, column):
    rows, columns = GRID_SHAPES[head]
    head_offset = sum(3 * height * width for height, width in GRID_SHAPES[:head])
    return head_offset + (anchor * rows + row) * columns + column


def decode_boxes(head_outputs):
    return decode_predictions(head_outputs, ANCHORS, center_scales=[1.2, 1.1], input_height=64).boxes[0]


def create_zero_outputs():
    return [torch.zeros(1, 18, *shape) for shape in GRID_SHAPES]


def test_zero_logits_decode_to_anchor_at_cell_center():
    boxes = decode_boxes(create_zero_outputs())
    torch.testing.assert_close(boxes[get_candidate_index(0, 1, 3, 4)], torch.tensor([68.0, 36, 76, 76]))
    torch.testing.assert_close(boxes[get_candidate_index(0, 2, 3, 4)], torch.tensor([52.0, 52, 92, 60]))


def test_center_scale_extends_offset_beyond_cell():
    head_outputs = create_zero_outputs()
    head_outputs[1][0, 6] = 20  # saturates the x offset of anchor 1
    center_x = (2 + 1.05) * 32
    actual = decode_boxes(head_outputs)[get_candidate_index(1, 1, 1, 2)]
    torch.testing.assert_close(actual, torch.tensor([center_x - 16, 32, center_x + 16, 64]))


def test_box_is_assigned_to_matching_anchors_in_its_cell():
    boxes = torch.tensor([[55.0, 33, 85, 63]])
    box_indices, candidate_indices = assign_targets(boxes, ANCHORS, GRID_SHAPES, torch.tensor([96.0, 64]))
    assert box_indices.tolist() == [0, 0, 0]
    assert candidate_indices.tolist() == [
        get_candidate_index(0, 1, 3, 4),
        get_candidate_index(0, 2, 3, 4),
        get_candidate_index(1, 1, 1, 2),
    ]
