"""Weight initialization for short training runs."""

from collections.abc import Callable, Sequence

import torch
from torch import nn

HIGH_PASS_GAIN = 20


def create_identity_initializer(
    zero_layers: Sequence[str], high_pass_layers: Sequence[str] = ()
) -> Callable[[nn.Module], None]:
    """Create an initializer with which a residual deblurrer starts as the identity function.

    Args:
        zero_layers: Names of the submodules that output a residual. Their parameters are set to zero.
        high_pass_layers: Names of the input convolutions. Their kernels are made zero-mean and amplified, because
            blur affects high frequencies and not brightness.
    """

    @torch.no_grad()
    def initialize_weights(network: nn.Module) -> None:
        for name in high_pass_layers:
            kernel = network.get_parameter(f"{name}.weight")
            kernel.sub_(kernel.mean((2, 3), keepdim=True)).mul_(HIGH_PASS_GAIN)
        for name in zero_layers:
            for parameter in network.get_submodule(name).parameters():
                parameter.zero_()

    return initialize_weights
