"""Per-module learning rate multipliers and frozen parameters. Checkpoints store both, so fine-tuning keeps them."""

from typing import Any

from torch import nn

from weedbench.models.checkpoint import CheckpointMetadata


def create_parameter_groups(net: nn.Module) -> list[dict[str, Any]]:
    """Group parameters by the `lr_share` of the innermost module that declares one, which defaults to 1."""
    multipliers = {
        parameter: module.lr_share
        for module in net.modules()
        if hasattr(module, "lr_share")
        for parameter in module.parameters()
    }
    groups: dict[Any, list[nn.Parameter]] = {}
    for parameter in net.parameters():
        groups.setdefault(multipliers.get(parameter, 1), []).append(parameter)
    groups = groups or {1: []}  # an optimizer needs a group, even for a model without parameters
    return [{"params": parameters, "lr_share": multiplier} for multiplier, parameters in groups.items()]


def get_parameter_group_metadata(net: nn.Module) -> tuple[dict[str, float], list[str]]:
    """Return the values for `CheckpointMetadata.lr_shares` and `CheckpointMetadata.frozen`."""
    lr_shares = {name: module.lr_share for name, module in net.named_modules() if hasattr(module, "lr_share")}
    frozen = [name for name, parameter in net.named_parameters() if not parameter.requires_grad]
    return lr_shares, frozen


def restore_parameter_groups(net: nn.Module, metadata: CheckpointMetadata | None) -> None:
    """Apply a checkpoint's multipliers and frozen parameters. An `lr_share` that the builder set takes precedence."""
    if metadata is None:
        return
    for name, multiplier in metadata.lr_shares.items():
        vars(net.get_submodule(name)).setdefault("lr_share", multiplier)
    for name in metadata.frozen:
        net.get_parameter(name).requires_grad_(False)
