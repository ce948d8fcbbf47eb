"""FFTformer (Kong et al., CVPR 2023), from spandrel."""

from spandrel import SizeRequirements
from spandrel.architectures.FFTformer import FFTformer as FFTformerModel
from torch import Tensor
from torch.nn import functional as F

from weedbench import Recipe, cosine
from weedbench_zoo.deblurrers.mimo_unet import compute_frequency_loss
from weedbench_zoo.deblurrers.spandrel_network import SpandrelNetwork, create_transformer_recipe, get_block_counts

BLOCK_COUNTS = (6, 6, 12, 4)  # of the three levels, then of the refinement stage
FREQUENCY_LOSS_WEIGHT = 0.1


class FFTformer(SpandrelNetwork):
    tile = 256  # its feature maps and their spectra take several KiB per pixel
    recipe = create_transformer_recipe(batch=1, crop=64, input_layer="patch_embed.proj", output_layer="output")
    paper_recipe = Recipe(
        lr=1e-3, batch=64, crop=128, steps=300_000, betas=(0.9, 0.9), weight_decay=1e-3, schedule=cosine(floor=1e-4)
    )

    def __init__(self, width: int = 48, blocks: int | None = None, in_channels: int = 3) -> None:
        *level_counts, refinement_count = get_block_counts(BLOCK_COUNTS, blocks)
        model = FFTformerModel(
            inp_channels=in_channels,
            out_channels=in_channels,
            dim=width,
            num_blocks=level_counts,
            num_refinement_blocks=refinement_count,
        )
        super().__init__(model, SizeRequirements(multiple_of=32))

    @staticmethod
    def loss(restored: Tensor, sharp: Tensor) -> Tensor:
        return F.l1_loss(restored, sharp) + FREQUENCY_LOSS_WEIGHT * compute_frequency_loss(restored, sharp)
