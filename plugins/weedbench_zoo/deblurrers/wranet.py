"""WRA-Net (Plant Phenomics, 2023). Attribute names match the keys of the authors' checkpoints."""

from collections import OrderedDict
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.ops import DeformConv2d

from weedbench import Recipe, compute_ssim_map, cosine, psnr_loss
from weedbench_zoo.layers import create_conv, create_conv_block

NORM_LAYERS: dict[str, type[nn.Module]] = {"instance": nn.InstanceNorm2d, "batch": nn.BatchNorm2d}

# The paper's ablation cases. Case 8 is the full model.
CASE_WITHOUT_ALPHA = 1
CASE_WITHOUT_GATE = 2
CASE_WITHOUT_DEFORMABLE_CONV = 3
DEFAULT_BRANCH_DEPTHS = (1, 2, 3, 4)  # the number of mDSCBs in each parallel branch
BRANCH_DEPTHS_BY_CASE = {4: (1, 2), 5: (3, 4), 6: (1, 2, 3), 7: (2, 3, 4)}

ATANH_INPUT_SCALE = 0.98  # keeps atanh finite at -1 and 1


def create_separable_block(width: int, norm_layer: type[nn.Module]) -> nn.Sequential:
    """Create the paper's modified depthwise separable convolution block (mDSCB)."""
    layers = OrderedDict(
        dw_conv=nn.Conv2d(width, width, 3, padding=1, groups=width, bias=False),
        conv_1x1=create_conv(width, width, 1, bias=False),
        norm=norm_layer(width),
        relu=nn.ReLU(inplace=True),
    )
    return nn.Sequential(layers)


class WideReceptiveBlock(nn.Module):
    """The paper's Lite WRARB: branches of increasing receptive field, an attention gate and a scaled skip path."""

    def __init__(self, width: int, case: int, norm_layer: type[nn.Module], share_weights: bool) -> None:
        super().__init__()
        self.streams = nn.ModuleList()
        for depth in BRANCH_DEPTHS_BY_CASE.get(case, DEFAULT_BRANCH_DEPTHS):
            if share_weights:
                blocks = [create_separable_block(width, norm_layer)] * depth
            else:
                blocks = [create_separable_block(width, norm_layer) for _ in range(depth)]
            self.streams.append(nn.Sequential(*blocks))
        self.project = create_conv_block(len(self.streams) * width, width, 1, norm_layer=norm_layer)

        # The gate is created even if it is unused, because seeded weights depend on the construction order.
        gate_width = max(width // 16, 1)
        gate = nn.Sequential(nn.Conv2d(width, gate_width, 1), nn.ReLU(), nn.Conv2d(gate_width, width, 1), nn.Sigmoid())
        self.ag = None if case == CASE_WITHOUT_GATE else gate
        self.alpha = None if case == CASE_WITHOUT_ALPHA else nn.Parameter(torch.zeros(1, width, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        features = self.project(torch.cat([stream(x) for stream in self.streams], 1))
        if self.ag is not None:
            features = features * self.ag(features)
        if self.alpha is None:
            return features + x
        return torch.addcmul(features, self.alpha.to(x.dtype), x)


class ModulatedDeformableConv(nn.Module):
    """A 3x3 deformable convolution that predicts an offset and a modulation weight for each kernel position."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.offset_conv = create_conv(in_channels, 18)
        self.modulator_conv = create_conv(in_channels, 9)
        self.conv = DeformConv2d(in_channels, out_channels, 3, padding=1)
        for parameter in (*self.offset_conv.parameters(), *self.modulator_conv.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor) -> Tensor:
        # The offset and modulation convolutions are fused, so that x is read once.
        parameter_pairs = zip(self.offset_conv.parameters(), self.modulator_conv.parameters(), strict=True)
        weight, bias = (torch.cat(pair) for pair in parameter_pairs)
        offsets, modulation = F.conv2d(x, weight, bias, padding=1).split([18, 9], 1)
        return self.conv(x, offsets, modulation.sigmoid())


class DeformableResidualBlock(nn.Module):
    def __init__(self, width: int, deformable: bool) -> None:
        super().__init__()
        hidden_width = width // 4
        first_conv = ModulatedDeformableConv(width, hidden_width) if deformable else create_conv(width, hidden_width)
        self.convs = nn.Sequential(first_conv, nn.ReLU())
        self.last_conv = create_conv(hidden_width, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.last_conv(self.convs(x)).add_(x)


class DecoderStage(nn.Module):
    def __init__(self, width: int, norm_layer: type[nn.Module], deformable: bool) -> None:
        super().__init__()
        self.pixelshuffle_block = nn.Sequential(create_conv(width, 4 * width, bias=False), nn.PixelShuffle(2))
        self.conv_3x3_last = create_conv_block(2 * width, width, bias=True, norm_layer=norm_layer)
        self.rdb = DeformableResidualBlock(width, deformable)

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        return self.rdb(self.conv_3x3_last(torch.cat([self.pixelshuffle_block(x), skip], 1)))


def create_linear_convs(*widths: int) -> nn.Sequential:
    """Create consecutive 3x3 convolutions with no activation between them."""
    return nn.Sequential(*(create_conv(in_channels, out_channels) for in_channels, out_channels in pairwise(widths)))


def initialize_as_identity(network: "WRANet") -> None:
    """Zero the residual and apply atanh to the input, so that a short run need not learn to invert the final tanh."""
    network.invert_tanh.fill_(True)
    for parameter in network.last_conv[-1].parameters():
        nn.init.zeros_(parameter)


class WRANet(nn.Module):
    size_multiple = 4
    min_size = 8
    recipe = Recipe(lr=1e-3, batch=4, crop=48, betas=(0.9, 0.9), loss=psnr_loss, initialise=initialize_as_identity)
    paper_recipe = Recipe(
        lr=1e-4, batch=2, crop=256, epochs=450, weight_decay=1e-4, decoupled_decay=False, schedule=cosine(floor=1e-3)
    )
    invert_tanh: Tensor

    def __init__(
        self,
        width: int = 128,
        case: Literal[1, 2, 3, 4, 5, 6, 7, 8] = 8,
        encoder_norm: Literal["instance", "batch"] = "instance",
        decoder_norm: Literal["instance", "batch"] = "batch",
        shared: bool = True,
        down_kernel: Literal[2, 3] = 3,
        in_channels: int = 3,
    ) -> None:
        super().__init__()
        if width < 4:
            raise ValueError(f"width must be at least 4, got {width}")

        def create_encoder_stage() -> nn.Sequential:
            norm_layer = NORM_LAYERS[encoder_norm]
            layers = OrderedDict(
                lite_wragb=WideReceptiveBlock(width, case, norm_layer, share_weights=shared),
                conv_3x3=create_conv_block(width, width, bias=True, norm_layer=norm_layer),
            )
            return nn.Sequential(layers)

        def create_downsampler() -> nn.Conv2d:
            return nn.Conv2d(width, width, down_kernel, stride=2, padding=down_kernel - 2, bias=False)

        deformable = case != CASE_WITHOUT_DEFORMABLE_CONV
        self.convblock_1 = create_linear_convs(in_channels, width // 2, width)
        self.encoder_block_1 = create_encoder_stage()
        self.encoder_block_2 = create_encoder_stage()
        self.encoder_block_3 = create_encoder_stage()
        self.down1 = create_downsampler()
        self.down2 = create_downsampler()
        self.decoder_lv2 = DecoderStage(width, NORM_LAYERS[decoder_norm], deformable)
        self.decoder_lv1 = DecoderStage(width, NORM_LAYERS[decoder_norm], deformable)
        self.last_conv = create_linear_convs(width, width // 2, width // 4, in_channels)
        self.register_buffer("invert_tanh", torch.tensor(False))

    def forward(self, images: Tensor) -> Tensor:
        x = 2 * images - 1
        x = torch.where(self.invert_tanh, torch.atanh(ATANH_INPUT_SCALE * x), x)
        full_features = self.encoder_block_1(self.convblock_1(x))
        half_features = self.encoder_block_2(self.down1(full_features))
        quarter_features = self.encoder_block_3(self.down2(half_features))
        residual = self.last_conv(self.decoder_lv1(self.decoder_lv2(quarter_features, half_features), full_features))
        restored = torch.tanh(x + residual)
        restored = torch.where(self.invert_tanh, restored / ATANH_INPUT_SCALE, restored)
        return (restored + 1) / 2

    @staticmethod
    def loss(restored: Tensor, sharp: Tensor) -> Tensor:
        """Compute the authors' weighted sum of SSIM and L1 losses, on zero-padded images in [-1, 1]."""
        restored = 2 * restored - 1
        sharp = 2 * sharp - 1
        padding = [5, 5, 5, 5]
        ssim = compute_ssim_map(F.pad(restored, padding), F.pad(sharp, padding)).mean()
        return 0.84 * (1 - ssim) + 0.16 * F.l1_loss(restored, sharp)

    @staticmethod
    def translate_checkpoint(state: dict[str, Tensor]) -> dict[str, Tensor]:
        """Add the `invert_tanh` buffer, which the authors' checkpoints lack."""
        return {"invert_tanh": torch.tensor(False), **state}
