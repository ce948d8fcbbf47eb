"""A feature pyramid from a plain vision transformer, whose own feature maps all have one stride."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import timm
from torch import Tensor, nn
from torch.nn import functional as F

from weedbench import Recipe, cosine
from weedbench_zoo.backbones import get_dynamic_size_options, load_backbone_weights
from weedbench_zoo.layers import create_conv_block

VIT_RECIPE = Recipe(lr=3e-3, batch=4, crop=192, weight_decay=0.05, clip=1.0, schedule=cosine(warmup=0.05))
VIT_TILE_SIZE = 512  # the cost of attention is quadratic in a tile's area
TRANSFORMER_LR_MULTIPLIER = 0.01


class ViTPyramid(nn.Module):
    """Returns feature maps of the given `widths` at strides 2, 4, 8 and so on, limited to `output_stride`.

    A token covers too many pixels to locate a boundary, so two convolutions compute the first two maps from the image.
    Each other map is a resampled projection of one of the transformer's last blocks.
    """

    def __init__(
        self, model_name: str, band_names: tuple[str, ...], widths: Sequence[int], output_stride: int = 32
    ) -> None:
        super().__init__()
        self.model_name = model_name
        self.band_names = band_names
        self.output_stride = output_stride
        self.transformer: Any = timm.create_model(
            model_name, in_chans=len(band_names), drop_path_rate=0.1, **get_dynamic_size_options(model_name)
        )
        self.transformer.prune_intermediate_layers(prune_head=True)
        self.patch_size = self.transformer.patch_embed.patch_size[0]
        self.token_stride = 2 ** round(math.log2(self.patch_size))
        fine_width, coarse_width, *token_widths = widths
        self.fine = create_conv_block(len(band_names), fine_width, stride=2)
        self.coarse = create_conv_block(fine_width, coarse_width, stride=2)
        self.projections = nn.ModuleList(
            create_conv_block(self.transformer.embed_dim, width, 1) for width in token_widths
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        detail = self.fine(images)
        feature_maps = [detail, self.coarse(detail)]
        height, width = images.shape[2:]
        if self.patch_size != self.token_stride:  # a patch of 14 pixels then covers 16 of the image
            size = [length // self.token_stride * self.patch_size for length in (height, width)]
            images = F.interpolate(images, size, mode="bilinear")
        token_maps = self.transformer.forward_intermediates(
            images, indices=len(self.projections), norm=True, intermediates_only=True
        )
        for tokens, projection in zip(token_maps, self.projections, strict=True):
            stride = min(2 ** (len(feature_maps) + 1), self.output_stride)
            feature_maps.append(F.interpolate(projection(tokens), [height // stride, width // stride], mode="bilinear"))
        return feature_maps

    def load_pretrained(self, file: Path | None) -> None:
        """Load the transformer's weights, and lower its learning rate."""
        load_backbone_weights(self.transformer, self.model_name, file, self.band_names)
        self.transformer.lr_share = TRANSFORMER_LR_MULTIPLIER
