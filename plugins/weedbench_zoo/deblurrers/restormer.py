"""Restormer (Zamir et al., CVPR 2022), from spandrel_extra_arches."""

from spandrel import SizeRequirements
from torch.nn import functional as F

from weedbench import Recipe, cosine
from weedbench_zoo.deblurrers.spandrel_extras import RestormerModel
from weedbench_zoo.deblurrers.spandrel_network import SpandrelNetwork, create_transformer_recipe, get_block_counts

BLOCK_COUNTS = (4, 6, 6, 8, 4)  # of the four levels, then of the refinement stage
CONSTANT_LR_FRACTION = 92 / 300


def compute_paper_multiplier(step: int, step_count: int) -> float:
    """Keep the learning rate constant for `CONSTANT_LR_FRACTION` of the steps, then decay it from 3e-4 to 1e-6."""
    constant_steps = int(CONSTANT_LR_FRACTION * step_count)
    return cosine(floor=1 / 300)(max(step - constant_steps, 0), step_count - constant_steps)


class Restormer(SpandrelNetwork):
    loss = staticmethod(F.l1_loss)
    recipe = create_transformer_recipe(batch=2, crop=48, input_layer="patch_embed.proj", output_layer="output")
    # The authors' setting for a fixed patch size. Their published weights were trained on growing patches.
    paper_recipe = Recipe(
        lr=3e-4, batch=64, crop=128, steps=300_000, weight_decay=1e-4, clip=0.01, schedule=compute_paper_multiplier
    )

    def __init__(self, width: int = 48, blocks: int | None = None, in_channels: int = 3) -> None:
        if width % 2:
            raise ValueError(f"width must be even, got {width}")
        *level_counts, refinement_count = get_block_counts(BLOCK_COUNTS, blocks)
        model = RestormerModel(
            inp_channels=in_channels,
            out_channels=in_channels,
            dim=width,
            num_blocks=level_counts,
            num_refinement_blocks=refinement_count,
        )
        super().__init__(model, SizeRequirements(multiple_of=8))
