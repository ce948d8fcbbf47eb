"""SteadyNet, weedbench's single-stage segmenter for blurred images. Train it with the scheme `augmented-blurred`.

Separating crop from weed needs a large receptive field, so a pretrained ConvNeXt encodes the image at half resolution.
Boundaries need detail, so a narrow branch encodes the full-resolution image, and a sub-pixel head predicts every pixel.
"""

from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from weedbench import Recipe, TrainingStep, cosine
from weedbench_zoo.backbones import InputNormalization, load_backbone_weights
from weedbench_zoo.layers import create_conv_block
from weedbench_zoo.segmenters.augmentation import CopyPasteStep

DECODER_WIDTHS = (64, 48, 32, 16)  # at strides 16, 8, 4 and 2
ENCODER_LR_MULTIPLIER = 0.027


class DecoderStage(nn.Module):
    """Reduces the channels before upsampling and adds the skip connection, at half the cost of a U-Net stage."""

    def __init__(self, in_channels: int, skip_channels: int, out_channels: int) -> None:
        super().__init__()
        self.narrow = create_conv_block(in_channels, out_channels, 1)
        self.skip = create_conv_block(skip_channels, out_channels, 1)
        self.mix = create_conv_block(out_channels, out_channels)

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        upsampled = F.interpolate(self.narrow(x), scale_factor=2, mode="bilinear")
        return self.mix(upsampled + self.skip(skip))


class SteadyNetStep(CopyPasteStep):
    """Zoom and stronger color jitter did not raise the cross-validated accuracy."""

    paste_radius = 8
    max_zoom = 1.0
    color_strength = 0.5


class SteadyNet(nn.Module):
    size_multiple = 32
    min_size = 64
    tile = 1344
    recipe = Recipe(lr=3e-3, batch=4, crop=320, scale=1.0, weight_decay=0.05, clip=1.0, schedule=cosine(warmup=0.05))
    training_step: type[TrainingStep] = SteadyNetStep

    def __init__(
        self,
        classes: int,
        encoder: str = "convnext_tiny.fb_in22k_ft_in1k",
        band_names: tuple[str, ...] = ("red", "green", "blue"),
    ) -> None:
        super().__init__()
        if not encoder.startswith("convnext"):
            raise ValueError(f"encoder must be a timm ConvNeXt, such as convnext_atto, got {encoder!r}")
        self.encoder_name = encoder
        self.band_names = band_names
        self.normalise = InputNormalization(encoder, band_names)
        self.encoder: Any = timm.create_model(
            encoder, features_only=True, in_chans=len(band_names), out_indices=(0, 1, 2)
        )

        # The detail branch, at strides 2 and 4.
        self.fine = create_conv_block(4 * len(band_names), 16)
        self.coarser = nn.Sequential(create_conv_block(16, 32, stride=2), create_conv_block(32, 32))

        in_channels, *skip_widths = reversed([16, 32, *self.encoder.feature_info.channels()])
        self.stages = nn.ModuleList()
        for skip_channels, out_channels in zip(skip_widths, DECODER_WIDTHS, strict=True):
            self.stages.append(DecoderStage(in_channels, skip_channels, out_channels))
            in_channels = out_channels

        # Each class has four channels, one per pixel of a 2x2 block. The bias favors class 0, the background.
        self.head = nn.Conv2d(DECODER_WIDTHS[-1], 4 * classes, 1)
        self.head.bias = nn.Parameter(torch.where(torch.arange(4 * classes) < 4, 2.0, 0.0))

    def forward(self, images: Tensor) -> Tensor:
        images = self.normalise(images)
        detail = self.fine(F.pixel_unshuffle(images, 2))
        feature_maps = [detail, self.coarser(detail), *self.encoder(F.avg_pool2d(images, 2))]
        x, *skips = reversed(feature_maps)
        for stage, skip in zip(self.stages, skips, strict=True):
            x = stage(x, skip)
        return F.pixel_shuffle(self.head(x), 2)

    def load_pretrained(self, file: Path | None) -> None:
        """Load the encoder's weights, and lower its learning rate."""
        load_backbone_weights(self.encoder, self.encoder_name, file, self.band_names)
        self.encoder.lr_share = ENCODER_LR_MULTIPLIER
