"""SteadyNet-Lite, weedbench's real-time segmenter for blurred images. Train it with the scheme `augmented-blurred`.

Large images are reduced to 0.4 of their size. The decoder ends at stride 4, where a sub-pixel head predicts each block.
"""

from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from weedbench import Recipe, TrainingStep, cosine
from weedbench_zoo.backbones import InputNormalization, load_backbone_weights
from weedbench_zoo.segmenters.augmentation import CopyPasteStep
from weedbench_zoo.segmenters.steadynet import DecoderStage

ENCODER_NAME = "mobilenetv4_conv_small.e2400_r224_in1k"
ENCODER_WIDTHS = (32, 64, 96)  # at strides 4, 8 and 16
DECODER_WIDTHS = (48, 32)  # at strides 8 and 4
BLOCK_SIZE = 4
ENCODER_LR_MULTIPLIER = 0.2


class SteadyNetLite(nn.Module):
    size_multiple = 32
    min_size = 64
    recipe = Recipe(
        lr=3e-3, batch=6, crop=160, large_image_scale=0.4, weight_decay=0.05, clip=1.0, schedule=cosine(warmup=0.05)
    )
    training_step: type[TrainingStep] = CopyPasteStep

    def __init__(self, classes: int, band_names: tuple[str, ...] = ("red", "green", "blue")) -> None:
        super().__init__()
        self.band_names = band_names
        self.normalize = InputNormalization(ENCODER_NAME, band_names)
        self.encoder: Any = timm.create_model(
            ENCODER_NAME, features_only=True, in_chans=len(band_names), out_indices=(1, 2, 3)
        )
        del self.encoder.blocks[len(ENCODER_WIDTHS) :]  # the stage at stride 32 lowers the cross-validated accuracy
        in_channels, *skip_widths = reversed(ENCODER_WIDTHS)
        self.detail = nn.Sequential(
            nn.Conv2d(len(band_names), skip_widths[-1], BLOCK_SIZE, BLOCK_SIZE, bias=False),
            nn.BatchNorm2d(skip_widths[-1]),
            nn.ReLU(inplace=True),
        )
        self.stages = nn.ModuleList()
        for skip_channels, out_channels in zip(skip_widths, DECODER_WIDTHS, strict=True):
            self.stages.append(DecoderStage(in_channels, skip_channels, out_channels))
            in_channels = out_channels

        # The bias favors class 0, the background.
        self.head = nn.Conv2d(in_channels, BLOCK_SIZE**2 * classes, 1)
        self.head.bias = nn.Parameter(torch.where(torch.arange(self.head.out_channels) < BLOCK_SIZE**2, 2.0, 0.0))

    def forward(self, images: Tensor) -> Tensor:
        images = self.normalize(images)
        x, *skips = reversed(self.encoder(images))
        skips[-1] = skips[-1] + self.detail(images)
        for stage, skip in zip(self.stages, skips, strict=True):
            x = stage(x, skip)
        return F.pixel_shuffle(self.head(x), BLOCK_SIZE)

    def load_pretrained(self, file: Path | None) -> None:
        """Load the encoder's weights, and lower its learning rate."""
        load_backbone_weights(self.encoder, ENCODER_NAME, file, self.band_names)
        self.encoder.lr_share = ENCODER_LR_MULTIPLIER
