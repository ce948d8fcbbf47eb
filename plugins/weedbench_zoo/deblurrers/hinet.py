"""HINet (Chen et al., CVPR Workshops 2021). Attribute names match the keys of the authors' checkpoints."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from weedbench import Recipe, cosine, psnr_loss
from weedbench_zoo.deblurrers.initialization import create_identity_initializer
from weedbench_zoo.deblurrers.supervised_attention import SupervisedAttention
from weedbench_zoo.layers import create_conv

LEVEL_COUNT = 5
HALF_NORM_LEVELS = (3, 4)


class LevelFeatures(NamedTuple):
    """The feature maps of one U-Net level."""

    encoder: Tensor
    decoder: Tensor


class ResidualBlock(nn.Module):
    """With `half_norm`, the paper's HIN block: instance norm on half of the channels."""

    def __init__(self, in_channels: int, out_channels: int, half_norm: bool = False) -> None:
        super().__init__()
        self.identity = create_conv(in_channels, out_channels, 1)
        self.conv_1 = create_conv(in_channels, out_channels)
        self.conv_2 = create_conv(out_channels, out_channels)
        self.norm = nn.InstanceNorm2d(out_channels // 2, affine=True) if half_norm else None

    def forward(self, x: Tensor) -> Tensor:
        features = self.conv_1(x)
        if self.norm is not None:
            first_half, second_half = features.chunk(2, 1)
            features = torch.cat([self.norm(first_half), second_half], 1)
        features = self.conv_2(F.leaky_relu_(features, 0.2))
        return F.leaky_relu_(features, 0.2) + self.identity(x)


class EncoderLevel(ResidualBlock):
    def __init__(self, width: int, level: int, cross_stage_fusion: bool) -> None:
        out_channels = width * 2**level
        in_channels = width if level == 0 else out_channels // 2
        super().__init__(in_channels, out_channels, half_norm=level in HALF_NORM_LEVELS)
        if level < LEVEL_COUNT - 1:
            self.downsample = nn.Conv2d(out_channels, out_channels, 4, stride=2, padding=1, bias=False)
            if cross_stage_fusion:
                self.csff_enc = create_conv(out_channels, out_channels)
                self.csff_dec = create_conv(out_channels, out_channels)

    def encode_features(self, x: Tensor, previous_stage: LevelFeatures | None) -> tuple[Tensor, Tensor]:
        """Return the skip connection and the downsampled input of the next level."""
        x = self(x)
        if previous_stage is not None:
            x = x + self.csff_enc(previous_stage.encoder) + self.csff_dec(previous_stage.decoder)
        return x, self.downsample(x)


class DecoderLevel(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.up = nn.ConvTranspose2d(2 * width, width, 2, stride=2)
        self.conv_block = ResidualBlock(2 * width, width)

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        return self.conv_block(torch.cat([self.up(x), skip], 1))


class HINet(nn.Module):
    size_multiple = 16
    min_size = 32
    tile = 256  # as in the authors' evaluation: instance norm needs inputs of the training patch size
    recipe = Recipe(
        lr=3e-4,
        batch=2,
        crop=64,
        betas=(0.9, 0.9),
        clip=0.01,
        initialise=create_identity_initializer(
            zero_layers=["last", "sam12.conv2"], high_pass_layers=["conv_01", "conv_02"]
        ),
    )
    paper_recipe = Recipe(
        lr=2e-4, batch=64, crop=256, steps=400_000, betas=(0.9, 0.99), clip=0.01, schedule=cosine(floor=5e-4)
    )

    def __init__(self, width: int = 64, in_channels: int = 3) -> None:
        super().__init__()
        decoder_widths = [width * 2**level for level in reversed(range(LEVEL_COUNT - 1))]
        self.conv_01 = create_conv(in_channels, width)
        self.conv_02 = create_conv(in_channels, width)
        for stage in (1, 2):
            encoders = [EncoderLevel(width, level, cross_stage_fusion=stage == 2) for level in range(LEVEL_COUNT)]
            decoders = [DecoderLevel(channels) for channels in decoder_widths]
            skip_convs = [create_conv(channels, channels) for channels in decoder_widths]
            self.add_module(f"down_path_{stage}", nn.ModuleList(encoders))
            self.add_module(f"up_path_{stage}", nn.ModuleList(decoders))
            self.add_module(f"skip_conv_{stage}", nn.ModuleList(skip_convs))
        self.sam12 = SupervisedAttention(width, 3, bias=True, band_count=in_channels)
        self.cat12 = create_conv(2 * width, width, 1)
        self.last = create_conv(width, in_channels)

    def forward(self, images: Tensor) -> Tensor | list[Tensor]:
        stage1_levels = self._run_unet(1, self.conv_01(images))
        features, stage1_restored = self.sam12(stage1_levels[0].decoder, images)
        stage2_levels = self._run_unet(2, self.cat12(torch.cat([self.conv_02(images), features], 1)), stage1_levels)
        restored = images + self.last(stage2_levels[0].decoder)
        return [stage1_restored, restored] if self.training else restored

    def _run_unet(
        self, stage: int, x: Tensor, previous_stage: list[LevelFeatures] | None = None
    ) -> list[LevelFeatures]:
        """Return the features of each level, from the highest resolution to the lowest."""
        *encoders, bottleneck = getattr(self, f"down_path_{stage}")
        decoders = getattr(self, f"up_path_{stage}")
        skip_convs = getattr(self, f"skip_conv_{stage}")

        skips = []
        for level, encoder in enumerate(encoders):
            skip, x = encoder.encode_features(x, previous_stage[level] if previous_stage else None)
            skips.append(skip)
        x = bottleneck(x)
        levels = []
        for decoder, skip_conv, skip in zip(decoders, skip_convs, reversed(skips), strict=True):
            x = decoder(x, skip_conv(skip))
            levels.append(LevelFeatures(encoder=skip, decoder=x))
        return levels[::-1]

    @staticmethod
    def loss(stage_outputs: list[Tensor], sharp: Tensor) -> Tensor:
        return torch.stack([psnr_loss(restored, sharp) for restored in stage_outputs]).mean()
