from torch import nn

from weedbench.models.checkpoint import CheckpointMetadata
from weedbench.training.parameter_groups import get_parameter_group_metadata, restore_parameter_groups


def test_restore_applies_multipliers_and_frozen_parameters():
    net = nn.Sequential(nn.Linear(1, 1), nn.Linear(1, 1))
    restore_parameter_groups(net, CheckpointMetadata(lr_shares={"0": 0.1}, frozen=["1.bias"]))
    assert get_parameter_group_metadata(net) == ({"0": 0.1}, ["1.bias"])


def test_builder_multiplier_overrides_checkpoint():
    net = nn.Sequential(nn.Linear(1, 1))
    net[0].lr_share = 0.5
    restore_parameter_groups(net, CheckpointMetadata(lr_shares={"0": 0.1}))
    assert net[0].lr_share == 0.5
