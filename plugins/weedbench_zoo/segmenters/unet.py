"""U-Net with batch norm. Attribute names match the keys of the WRA-Net authors' checkpoints."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from weedbench import Recipe, cosine, cross_entropy_dice_loss, dice_loss
from weedbench_zoo.layers import pad_centered

LEVEL_COUNT = 4


def create_double_conv(in_channels: int, out_channels: int, padding: int) -> nn.Sequential:
    layers = nn.Sequential()
    for channels in (in_channels, out_channels):
        layers.append(nn.Conv2d(channels, out_channels, 3, padding=padding))
        layers.append(nn.BatchNorm2d(out_channels))
        layers.append(nn.ReLU(inplace=True))
    return layers


class UNet(nn.Module):
    size_multiple = 2**LEVEL_COUNT
    tile = 768  # the full-resolution feature maps would take 1.6 GiB at the default tile size
    conv_padding = 1
    loss = staticmethod(dice_loss)
    recipe = Recipe(lr=1e-3, batch=6, crop=48, betas=(0.9, 0.99), loss=cross_entropy_dice_loss)
    paper_recipe = Recipe(lr=1e-5, batch=2, resize=512, epochs=150, augment=False, schedule=cosine(3 / 150, floor=0.01))

    def __init__(self, classes: int, width: int = 64, in_channels: int = 3) -> None:
        super().__init__()
        widths = [width * 2**level for level in range(LEVEL_COUNT)]
        padding = self.conv_padding
        self.contracting_path = nn.ModuleDict()
        self.expansive_path = nn.ModuleDict()
        for level, (encoder_width, decoder_width) in enumerate(zip(widths, reversed(widths), strict=True), 1):
            self.contracting_path[f"conv{level}"] = create_double_conv(in_channels, encoder_width, padding)
            self.expansive_path[f"upconv{level}"] = nn.ConvTranspose2d(2 * decoder_width, decoder_width, 2, stride=2)
            self.expansive_path[f"conv{level}"] = create_double_conv(2 * decoder_width, decoder_width, padding)
            in_channels = encoder_width
        self.middle_conv = create_double_conv(widths[-1], 2 * widths[-1], padding)
        self.conv_1x1 = nn.Conv2d(width, classes, 1)
        for module in self.modules():
            if isinstance(module, nn.Conv2d) and module.bias is not None:
                nn.init.kaiming_normal_(module.weight, mode="fan_out")
                nn.init.zeros_(module.bias)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for block in self.contracting_path.values():
            skips.append(block(x))
            x = F.max_pool2d(skips[-1], 2)
        x = self.middle_conv(x)
        for level in range(1, LEVEL_COUNT + 1):
            skip = skips.pop()
            x = self.expansive_path[f"upconv{level}"](x)
            if self.conv_padding == 0:  # unpadded convolutions leave x smaller than the skip connection
                x = pad_centered(x, skip.shape[2:])
            x = self.expansive_path[f"conv{level}"](torch.cat([x, skip], 1))
        return self.conv_1x1(x)


class UnpaddedUNet(UNet):
    size_multiple = 1
    min_size = 132
    conv_padding = 0
    recipe = replace(UNet.recipe, batch=2, crop=160)

    # The signature is repeated so that `weedbench list` can parse the options without importing torch.
    def __init__(self, classes: int, width: int = 64, in_channels: int = 3) -> None:
        super().__init__(classes, width, in_channels)

    def forward(self, x: Tensor) -> Tensor:
        height, width = x.shape[2:]
        extra_rows = (4 - height % 4) % 4
        # Columns are added only if rows are. This is arithmetic because ONNX export cannot trace a branch.
        extra_columns = (4 - width % 4) * ((extra_rows + 3) // 4)
        padded = F.pad(x, [4, 4 + extra_columns, 4, 4 + extra_rows], "reflect")
        return super().forward(padded)[..., :height, :width]
