"""MPRNet for deblurring (Zamir et al., CVPR 2021). Attribute names match the keys of the authors' checkpoints."""

from collections import OrderedDict
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from weedbench import Recipe, cosine
from weedbench_zoo.deblurrers.initialization import create_identity_initializer
from weedbench_zoo.deblurrers.supervised_attention import SupervisedAttention
from weedbench_zoo.layers import create_conv as create_conv_with_bias

FeatureMaps = list[Tensor]  # one per level, from the highest resolution to the lowest

HEIGHT_AXIS = 2
WIDTH_AXIS = 3
EDGE_LOSS_WEIGHT = 0.05

create_conv = partial(create_conv_with_bias, bias=False)


def wrap_module(name: str, module: nn.Module) -> nn.Sequential:
    """Nest `module` under `name`, which adds that level to its state-dict keys."""
    return nn.Sequential(OrderedDict({name: module}))


class ChannelAttentionBlock(nn.Module):
    """The paper's CAB. All blocks of a network share one PReLU."""

    def __init__(self, width: int, prelu: nn.PReLU) -> None:
        super().__init__()
        self.body = nn.Sequential(create_conv(width, width), prelu, create_conv(width, width))
        attention = nn.Sequential(
            create_conv(width, width // 4, 1), nn.ReLU(), create_conv(width // 4, width, 1), nn.Sigmoid()
        )
        self.CA = wrap_module("conv_du", attention)

    def forward(self, x: Tensor) -> Tensor:
        features = self.body(x)
        return torch.addcmul(x, features, self.CA(features.mean((2, 3), keepdim=True)))


def create_resampler(in_channels: int, out_channels: int) -> nn.Sequential:
    """Create a layer that halves the resolution if the channel count grows, and otherwise doubles it."""
    downsamples = out_channels > in_channels
    interpolation = nn.Upsample(scale_factor=0.5 if downsamples else 2, mode="bilinear")
    resampler = nn.Sequential(interpolation, create_conv(in_channels, out_channels, 1))
    return wrap_module("down" if downsamples else "up", resampler)


def create_attention_blocks(width: int, prelu: nn.PReLU, block_count: int = 2) -> nn.Sequential:
    return nn.Sequential(*(ChannelAttentionBlock(width, prelu) for _ in range(block_count)))


class Encoder(nn.ModuleDict):
    def __init__(self, widths: list[int], prelu: nn.PReLU, cross_stage_fusion: bool) -> None:
        super().__init__()
        self["down12"] = create_resampler(widths[0], widths[1])
        self["down23"] = create_resampler(widths[1], widths[2])
        for level, width in enumerate(widths, 1):
            self[f"encoder_level{level}"] = create_attention_blocks(width, prelu)
            if cross_stage_fusion:
                self[f"csff_enc{level}"] = create_conv(width, width, 1)
                self[f"csff_dec{level}"] = create_conv(width, width, 1)

    def forward(self, x: Tensor, previous_stage: tuple[FeatureMaps, FeatureMaps] | None = None) -> FeatureMaps:
        feature_maps = []
        for level in (1, 2, 3):
            if level > 1:
                x = self[f"down{level - 1}{level}"](x)
            x = self[f"encoder_level{level}"](x)
            if previous_stage is not None:
                encoded, decoded = previous_stage
                x = x + self[f"csff_enc{level}"](encoded[level - 1])
                x = x + self[f"csff_dec{level}"](decoded[level - 1])
            feature_maps.append(x)
        return feature_maps


class Decoder(nn.ModuleDict):
    def __init__(self, widths: list[int], prelu: nn.PReLU) -> None:
        super().__init__()
        for level, width in enumerate(widths, 1):
            self[f"decoder_level{level}"] = create_attention_blocks(width, prelu)
        for level in (1, 2):
            self[f"skip_attn{level}"] = ChannelAttentionBlock(widths[level - 1], prelu)
            self[f"up{level + 1}{level}"] = create_resampler(widths[level], widths[level - 1])

    def forward(self, encoded: FeatureMaps) -> FeatureMaps:
        decoded = [self["decoder_level3"](encoded[2])]
        for level in (2, 1):
            x = self[f"up{level + 1}{level}"](decoded[0]) + self[f"skip_attn{level}"](encoded[level - 1])
            decoded.insert(0, self[f"decoder_level{level}"](x))
        return decoded


class OriginalResolutionNetwork(nn.ModuleDict):
    """The paper's ORSNet: three residual groups, each followed by fusion with one level of the second stage."""

    def __init__(self, width: int, unet_widths: list[int], prelu: nn.PReLU) -> None:
        super().__init__()
        for level in (1, 2, 3):
            body = create_attention_blocks(width, prelu, 8).append(create_conv(width, width))
            self[f"orb{level}"] = wrap_module("body", body)
        for source in ("enc", "dec"):
            self[f"up_{source}1"] = create_resampler(unet_widths[1], unet_widths[0])
            self[f"up_{source}2"] = nn.Sequential(
                create_resampler(unet_widths[2], unet_widths[1]), create_resampler(unet_widths[1], unet_widths[0])
            )
            for level in (1, 2, 3):
                self[f"conv_{source}{level}"] = create_conv(unet_widths[0], width, 1)

    def forward(self, x: Tensor, encoded: FeatureMaps, decoded: FeatureMaps) -> Tensor:
        for index in range(3):
            x = x + self[f"orb{index + 1}"](x)
            for source, feature_maps in (("enc", encoded), ("dec", decoded)):
                features = feature_maps[index]
                if index > 0:
                    features = self[f"up_{source}{index}"](features)
                x = x + self[f"conv_{source}{index + 1}"](features)
        return x


def split_into_batch(x: Tensor, axis: int) -> Tensor:
    """Split `x` in two along `axis`, and concatenate the halves along the batch axis."""
    half_length = x.shape[axis] // 2  # the ONNX exporter cannot `chunk` a dynamic axis
    return torch.cat([x.narrow(axis, 0, half_length), x.narrow(axis, half_length, half_length)])


def merge_from_batch(x: Tensor, axis: int) -> Tensor:
    """Invert `split_into_batch`."""
    return torch.cat(x.chunk(2), axis)


def compute_charbonnier_loss(error: Tensor) -> Tensor:
    return (error.square() + 1e-6).sqrt().mean()


def compute_laplacian(x: Tensor) -> Tensor:
    """Return the first level of the Laplacian pyramid."""
    taps = x.new_tensor([0.05, 0.25, 0.4, 0.25, 0.05])
    band_count = x.shape[1]
    kernel = taps.outer(taps).expand(band_count, 1, 5, 5)

    def apply_gaussian(images: Tensor) -> Tensor:
        return F.conv2d(F.pad(images, [2, 2, 2, 2], "replicate"), kernel, groups=band_count)

    # Multiplying by this mask downsamples by 2, then upsamples by zero insertion.
    resampling_mask = x.new_zeros(x.shape[2:])
    resampling_mask[::2, ::2] = 4
    return x - apply_gaussian(apply_gaussian(x) * resampling_mask)


class MPRNet(nn.Module):
    size_multiple = 8
    recipe = Recipe(
        lr=3e-4,
        batch=1,
        crop=40,
        betas=(0.9, 0.9),
        initialise=create_identity_initializer(
            zero_layers=["tail", "sam12.conv2", "sam23.conv2"],
            high_pass_layers=["shallow_feat1.0", "shallow_feat2.0", "shallow_feat3.0"],
        ),
    )
    paper_recipe = Recipe(lr=2e-4, batch=16, crop=256, epochs=3000, schedule=cosine(3 / 3000, floor=5e-3))

    def __init__(self, width: int = 96, in_channels: int = 3) -> None:
        super().__init__()
        prelu = nn.PReLU()
        unet_widths = [width, width * 3 // 2, width * 2]
        orsnet_width = width * 4 // 3

        def create_stem() -> nn.Sequential:
            return nn.Sequential(create_conv(in_channels, width), ChannelAttentionBlock(width, prelu))

        self.shallow_feat1 = create_stem()
        self.shallow_feat2 = create_stem()
        self.shallow_feat3 = create_stem()
        self.stage1_encoder = Encoder(unet_widths, prelu, cross_stage_fusion=False)
        self.stage1_decoder = Decoder(unet_widths, prelu)
        self.stage2_encoder = Encoder(unet_widths, prelu, cross_stage_fusion=True)
        self.stage2_decoder = Decoder(unet_widths, prelu)
        self.stage3_orsnet = OriginalResolutionNetwork(orsnet_width, unet_widths, prelu)
        self.sam12 = SupervisedAttention(width, 1, bias=False, band_count=in_channels)
        self.sam23 = SupervisedAttention(width, 1, bias=False, band_count=in_channels)
        self.concat12 = create_conv(2 * width, width)
        self.concat23 = create_conv(2 * width, orsnet_width)
        self.tail = create_conv(orsnet_width, in_channels)

    def forward(self, images: Tensor) -> Tensor | list[Tensor]:
        # Stage 1 encodes the four quadrants and decodes the two halves.
        halves = split_into_batch(images, HEIGHT_AXIS)
        x = self.shallow_feat1(split_into_batch(halves, WIDTH_AXIS))
        encoded = [merge_from_batch(features, WIDTH_AXIS) for features in self.stage1_encoder(x)]
        decoded = self.stage1_decoder(encoded)
        gated_features, stage1_restored = self.sam12(decoded[0], halves)

        # Stage 2 encodes the halves and decodes the whole image.
        x = self.concat12(torch.cat([self.shallow_feat2(halves), gated_features], 1))
        encoded = [merge_from_batch(features, HEIGHT_AXIS) for features in self.stage2_encoder(x, (encoded, decoded))]
        decoded = self.stage2_decoder(encoded)
        gated_features, stage2_restored = self.sam23(decoded[0], images)

        # Stage 3 runs at full resolution.
        x = self.concat23(torch.cat([self.shallow_feat3(images), gated_features], 1))
        restored = images + self.tail(self.stage3_orsnet(x, encoded, decoded))
        if self.training:
            return [merge_from_batch(stage1_restored, HEIGHT_AXIS), stage2_restored, restored]
        return restored

    @staticmethod
    def loss(stage_outputs: list[Tensor], sharp: Tensor) -> Tensor:
        errors = [restored - sharp for restored in stage_outputs]
        losses = [
            compute_charbonnier_loss(error) + EDGE_LOSS_WEIGHT * compute_charbonnier_loss(compute_laplacian(error))
            for error in errors
        ]
        return torch.stack(losses).sum()
