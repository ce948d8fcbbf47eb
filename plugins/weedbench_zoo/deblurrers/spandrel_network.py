"""The adapter between weedbench and the networks of the spandrel library."""

from collections.abc import Callable

import torch
from spandrel import SizeRequirements
from torch import Tensor, nn
from torch.nn import functional as F

from weedbench import Recipe, WeedbenchError, psnr_loss
from weedbench_zoo.deblurrers.initialization import create_identity_initializer

KEY_PREFIX = "spandrel_model."  # not `model.`, with which the keys of some architectures start


class SpandrelNetwork(nn.Module):
    """Runs `model` through `call_model`. spandrel's own call is for inference only: it clamps and has no gradient."""

    def __init__(
        self,
        model: nn.Module,
        size_requirements: SizeRequirements,
        call_model: Callable[[nn.Module, Tensor], Tensor] = nn.Module.__call__,
    ) -> None:
        super().__init__()
        self.spandrel_model = model
        self.call_model = call_model
        self.size_multiple = size_requirements.multiple_of
        self.min_size = max(size_requirements.minimum, 1)
        self.needs_square_input = size_requirements.square

    def forward(self, images: Tensor) -> Tensor:
        if not self.needs_square_input:
            return self.call_model(self.spandrel_model, images)
        if torch.compiler.is_exporting():
            name = type(self.spandrel_model).__name__
            raise WeedbenchError(f"{name} takes only square images, and an ONNX model must take any height and width")
        height, width = images.shape[2:]
        size = max(height, width)
        padded = F.pad(images, [0, size - width, 0, size - height], "replicate")
        return self.call_model(self.spandrel_model, padded)[..., :height, :width]


def create_transformer_recipe(batch: int, crop: int, input_layer: str, output_layer: str) -> Recipe:
    """Create a recipe for the short budgets, which starts from the identity. The layer names are spandrel's."""
    initialize = create_identity_initializer([KEY_PREFIX + output_layer], [KEY_PREFIX + input_layer])
    return Recipe(lr=1e-3, batch=batch, crop=crop, betas=(0.9, 0.9), clip=0.01, loss=psnr_loss, initialise=initialize)


def get_block_counts(published_counts: tuple[int, ...], blocks: int | None) -> list[int]:
    """Return the number of blocks of each level: `blocks`, or by default the authors' numbers."""
    if blocks is not None and blocks < 1:
        raise ValueError(f"blocks must be at least 1, got {blocks}")
    return [blocks or count for count in published_counts]
