"""NAFNet (Chen et al., ECCV 2022). Attribute names match the keys of the authors' checkpoints."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from weedbench import Recipe, cosine, psnr_loss
from weedbench_zoo.deblurrers.initialization import create_identity_initializer
from weedbench_zoo.layers import create_conv, pad_centered

ENCODER_BLOCK_COUNTS = (1, 1, 1, 28)
LOCAL_WINDOW_SIZE = 384  # 1.5 times the authors' training patch size


class ChannelLayerNorm(nn.LayerNorm):
    """Layer norm over the channels of each pixel."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class LocalAveragePool(nn.Module):
    """Global average pooling. In evaluation mode, maps larger than `window_size` use a sliding window (TLC)."""

    def __init__(self, window_size: int | None) -> None:
        super().__init__()
        self.window_size = window_size

    def forward(self, x: Tensor) -> Tensor:
        if self.training or self.window_size is None or max(x.shape[2:]) <= self.window_size:
            return x.mean((2, 3), keepdim=True)
        for axis, padding in ((2, [0, 0, 1, 0]), (3, [1, 0, 0, 0])):
            window_size = min(self.window_size, x.shape[axis])
            window_count = x.shape[axis] - window_size + 1
            prefix_sums = F.pad(x.float().cumsum(axis), padding)
            x = prefix_sums.narrow(axis, window_size, window_count) - prefix_sums.narrow(axis, 0, window_count)
            x = x / window_size
        return x


def apply_simple_gate(x: Tensor) -> Tensor:
    first_half, second_half = x.chunk(2, 1)
    return first_half * second_half


class NAFBlock(nn.Module):
    def __init__(self, width: int, window_size: int | None) -> None:
        super().__init__()
        self.norm1 = ChannelLayerNorm(width, eps=1e-6)
        self.norm2 = ChannelLayerNorm(width, eps=1e-6)
        self.conv1 = create_conv(width, 2 * width, 1)
        self.conv4 = create_conv(width, 2 * width, 1)
        self.conv2 = nn.Conv2d(2 * width, 2 * width, 3, padding=1, groups=2 * width)
        self.sca = nn.Sequential(LocalAveragePool(window_size), create_conv(width, width, 1))
        self.conv3 = create_conv(width, width, 1)
        self.conv5 = create_conv(width, width, 1)
        self.beta = nn.Parameter(torch.zeros(1, width, 1, 1))
        self.gamma = nn.Parameter(torch.zeros(1, width, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        gated = apply_simple_gate(self.conv2(self.conv1(self.norm1(x))))
        attention = self.sca(gated)
        if attention.shape[2:] != (1, 1):  # sliding-window pooling leaves out the border
            attention = pad_centered(attention, x.shape[2:], "replicate")
        x = torch.addcmul(x, self.beta, self.conv3(gated * attention))
        return torch.addcmul(x, self.gamma, self.conv5(apply_simple_gate(self.conv4(self.norm2(x)))))


class NAFNet(nn.Module):
    size_multiple = 16
    pad_value = 0.0
    loss = staticmethod(psnr_loss)
    recipe = Recipe(
        lr=1e-3,
        batch=4,
        crop=64,
        betas=(0.9, 0.9),
        clip=0.01,
        initialise=create_identity_initializer(zero_layers=["ending"], high_pass_layers=["intro"]),
    )

    def __init__(self, width: int = 32, local_pooling: bool = True, in_channels: int = 3) -> None:
        super().__init__()
        self.paper_recipe = Recipe(
            lr=1e-3,
            batch=64 if width >= 64 else 32,
            crop=256,
            steps=400_000 if width >= 64 else 200_000,
            betas=(0.9, 0.9),
            weight_decay=1e-3,
            clip=0.01,
            schedule=cosine(floor=1e-4),
        )

        def create_blocks(level: int, block_count: int = 1) -> nn.Sequential:
            window_size = LOCAL_WINDOW_SIZE // 2**level if local_pooling else None
            return nn.Sequential(*(NAFBlock(width * 2**level, window_size) for _ in range(block_count)))

        levels = range(len(ENCODER_BLOCK_COUNTS))
        widths = [width * 2**level for level in levels]
        self.intro = create_conv(in_channels, width)
        self.ending = create_conv(width, in_channels)
        self.encoders = nn.ModuleList(create_blocks(level, ENCODER_BLOCK_COUNTS[level]) for level in levels)
        self.downs = nn.ModuleList(nn.Conv2d(channels, 2 * channels, 2, stride=2) for channels in widths)
        self.middle_blks = create_blocks(len(levels))
        self.ups = nn.ModuleList(
            nn.Sequential(create_conv(2 * channels, 4 * channels, 1, bias=False), nn.PixelShuffle(2))
            for channels in reversed(widths)
        )
        self.decoders = nn.ModuleList(create_blocks(level) for level in reversed(levels))

    def forward(self, images: Tensor) -> Tensor:
        x = self.intro(images)
        skips = []
        for encoder, downsample in zip(self.encoders, self.downs, strict=True):
            skips.append(encoder(x))
            x = downsample(skips[-1])
        x = self.middle_blks(x)
        for upsample, decoder in zip(self.ups, self.decoders, strict=True):
            x = decoder(upsample(x) + skips.pop())
        return images + self.ending(x)
