"""Uformer-B (Wang et al., CVPR 2022), from spandrel. It adds its input to its output only for three channels."""

import warnings

from spandrel import SizeRequirements
from spandrel.architectures.Uformer import Uformer as UformerModel
from torch import Tensor

from weedbench import Recipe, cosine
from weedbench_zoo.deblurrers.mprnet import compute_charbonnier_loss
from weedbench_zoo.deblurrers.spandrel_network import SpandrelNetwork, create_transformer_recipe, get_block_counts

BLOCK_COUNTS = (1, 2, 8, 8, 2, 8, 8, 2, 1)  # of the encoder levels, the bottleneck and the decoder levels


class Uformer(SpandrelNetwork):
    recipe = create_transformer_recipe(batch=1, crop=128, input_layer="input_proj.proj.0", output_layer="output_proj")
    paper_recipe = Recipe(
        lr=2e-4, batch=8, crop=256, epochs=3000, weight_decay=0.02, schedule=cosine(3 / 3000, floor=5e-3)
    )

    def __init__(self, width: int = 32, blocks: int | None = None) -> None:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of torch.meshgrid's default indexing
            model = UformerModel(embed_dim=width, depths=get_block_counts(BLOCK_COUNTS, blocks), modulator=True)
        super().__init__(model, SizeRequirements(multiple_of=128, square=True))

    @staticmethod
    def loss(restored: Tensor, sharp: Tensor) -> Tensor:
        return compute_charbonnier_loss(restored - sharp)
