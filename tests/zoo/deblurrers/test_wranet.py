import pytest

from weedbench_zoo.deblurrers.wranet import WRANet

WIDTH = 128
ENCODER_STAGE_COUNT = 3
DECODER_STAGE_COUNT = 2
TOTAL_PARAMETERS = 3_300_689
GATE_PARAMETERS = 2 * WIDTH * 8 + 8 + WIDTH
SEPARABLE_BLOCK_PARAMETERS = WIDTH * 9 + WIDTH * WIDTH
BRANCH_PARAMETERS = SEPARABLE_BLOCK_PARAMETERS + WIDTH * WIDTH  # including its input channels of the projection


@pytest.mark.parametrize(
    ("options", "expected_difference"),
    [
        ({"case": 1}, -ENCODER_STAGE_COUNT * WIDTH),
        ({"case": 2}, -ENCODER_STAGE_COUNT * GATE_PARAMETERS),
        ({"case": 3}, -DECODER_STAGE_COUNT * 27 * (WIDTH * 9 + 1)),
        ({"case": 4}, -ENCODER_STAGE_COUNT * 2 * BRANCH_PARAMETERS),
        ({"case": 5}, -ENCODER_STAGE_COUNT * 2 * BRANCH_PARAMETERS),
        ({"case": 6}, -ENCODER_STAGE_COUNT * BRANCH_PARAMETERS),
        ({"case": 7}, -ENCODER_STAGE_COUNT * BRANCH_PARAMETERS),
        ({"case": 8}, 0),
        ({"shared": False}, ENCODER_STAGE_COUNT * 6 * SEPARABLE_BLOCK_PARAMETERS),
        ({"down_kernel": 2}, -2 * (9 - 4) * WIDTH * WIDTH),
        ({"decoder_norm": "instance"}, -DECODER_STAGE_COUNT * 2 * WIDTH),
    ],
    ids=str,
)
def test_option_changes_parameter_count(options, expected_difference):
    parameter_count = sum(parameter.numel() for parameter in WRANet(**options).parameters())
    assert parameter_count == TOTAL_PARAMETERS + expected_difference


def test_ablation_case_selects_branch_depths():
    branches = WRANet(width=4, case=5).encoder_block_1.lite_wragb.streams
    assert [len(branch) for branch in branches] == [3, 4]
