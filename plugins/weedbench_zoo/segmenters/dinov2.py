"""A fine-tuned DINOv2 (Oquab et al., TMLR 2024) with SteadyNet's light decoder and augmentation."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from weedbench import TrainingStep
from weedbench_zoo.backbones import InputNormalization, has_single_stride
from weedbench_zoo.segmenters.augmentation import AffineColorJitterStep
from weedbench_zoo.segmenters.steadynet import DecoderStage
from weedbench_zoo.segmenters.vit_pyramid import VIT_RECIPE, VIT_TILE_SIZE, ViTPyramid

PYRAMID_WIDTHS = (16, 32, 64, 128)  # at strides 2, 4, 8 and 16
DECODER_WIDTHS = (64, 32, 16)  # at strides 8, 4 and 2


class DinoV2Segmenter(nn.Module):
    size_multiple = 32
    min_size = 64
    tile = VIT_TILE_SIZE
    recipe = VIT_RECIPE
    training_step: type[TrainingStep] = AffineColorJitterStep

    def __init__(
        self,
        classes: int,
        encoder: str = "vit_small_patch14_dinov2.lvd142m",
        frozen: bool = False,
        band_names: tuple[str, ...] = ("red", "green", "blue"),
    ) -> None:
        super().__init__()
        if not has_single_stride(encoder):
            raise ValueError(f"encoder must be a plain timm ViT, such as vit_base_patch14_dinov2, got {encoder!r}")
        self.normalize = InputNormalization(encoder, band_names)
        self.encoder = ViTPyramid(encoder, band_names, PYRAMID_WIDTHS)
        self.encoder.transformer.requires_grad_(not frozen)
        in_channels, *skip_widths = reversed(PYRAMID_WIDTHS)
        self.stages = nn.ModuleList()
        for skip_channels, out_channels in zip(skip_widths, DECODER_WIDTHS, strict=True):
            self.stages.append(DecoderStage(in_channels, skip_channels, out_channels))
            in_channels = out_channels

        # Each class has four channels, one per pixel of a 2x2 block. The bias favors class 0, the background.
        self.head = nn.Conv2d(in_channels, 4 * classes, 1)
        self.head.bias = nn.Parameter(torch.where(torch.arange(4 * classes) < 4, 2.0, 0.0))

    def forward(self, images: Tensor) -> Tensor:
        x, *skips = reversed(self.encoder(self.normalize(images)))
        for stage, skip in zip(self.stages, skips, strict=True):
            x = stage(x, skip)
        return F.pixel_shuffle(self.head(x), 2)

    def load_pretrained(self, file: Path | None) -> None:
        self.encoder.load_pretrained(file)
