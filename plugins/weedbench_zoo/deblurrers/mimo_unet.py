"""MIMO-UNet (Cho et al., ICCV 2021). Attribute names match the keys of the authors' checkpoints."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from weedbench import Recipe, psnr_loss
from weedbench_zoo.deblurrers.initialization import create_identity_initializer
from weedbench_zoo.layers import create_conv

FREQUENCY_LOSS_WEIGHT = 0.1


class ConvLayer(nn.Module):
    """A convolution with an optional ReLU."""

    def __init__(self, conv: nn.Module, relu: bool = True) -> None:
        super().__init__()
        self.main = nn.Sequential(conv)
        if relu:
            self.main.append(nn.ReLU(inplace=True))

    def forward(self, x: Tensor) -> Tensor:
        return self.main(x)


class ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.main = nn.Sequential(
            ConvLayer(create_conv(width, width)), ConvLayer(create_conv(width, width), relu=False)
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.main(x).add_(x)


class ResidualGroup(nn.Module):
    def __init__(self, width: int, block_count: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(*(ResidualBlock(width) for _ in range(block_count)))

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x)


class ShallowConvModule(nn.Module):
    """The paper's SCM, which extracts features from a downsampled image."""

    def __init__(self, width: int, in_channels: int) -> None:
        super().__init__()
        self.main = nn.Sequential(
            ConvLayer(create_conv(in_channels, width // 4)),
            ConvLayer(create_conv(width // 4, width // 2, 1)),
            ConvLayer(create_conv(width // 2, width // 2)),
            ConvLayer(create_conv(width // 2, width - in_channels, 1)),
        )
        self.conv = ConvLayer(create_conv(width, width, 1), relu=False)

    def forward(self, images: Tensor) -> Tensor:
        return self.conv(torch.cat([images, self.main(images)], 1))


class FeatureAttention(nn.Module):
    """The paper's FAM, which merges the SCM features into the encoder."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.merge = ConvLayer(create_conv(width, width), relu=False)

    def forward(self, x: Tensor, shallow_features: Tensor) -> Tensor:
        return x + self.merge(x * shallow_features)


class AsymmetricFeatureFusion(nn.Module):
    """The paper's AFF, which fuses the feature maps of all encoder levels at the resolution of one level."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.conv = nn.Sequential(
            ConvLayer(create_conv(in_channels, out_channels, 1)),
            ConvLayer(create_conv(out_channels, out_channels), relu=False),
        )

    def forward(self, feature_maps: list[Tensor], target_map: Tensor) -> Tensor:
        resized = [x if x is target_map else F.interpolate(x, target_map.shape[2:]) for x in feature_maps]
        return self.conv(torch.cat(resized, 1))


def compute_step_decay(step: int, total_steps: int) -> float:
    """Halve the learning rate after each sixth of training."""
    return 0.5 ** (6 * step // total_steps)


def compute_frequency_loss(restored: Tensor, sharp: Tensor) -> Tensor:
    """Compute the L1 distance between the Fourier transforms."""
    return torch.view_as_real(torch.fft.fft2(restored - sharp)).abs().mean()


def compute_full_resolution_loss(scale_outputs: list[Tensor], sharp: Tensor) -> Tensor:
    """Compute the PSNR loss of the full-resolution output.

    Early in training, the authors' multi-scale loss is dominated by the misalignment between the nearest-neighbor
    downsampled inputs and the bilinearly downsampled targets.
    """
    return psnr_loss(scale_outputs[-1], sharp)


def initialize_as_identity(network: nn.Module) -> None:
    """Initialize the network and each residual block as the identity; random deep groups would mask the detail."""
    residual_layers = [
        f"{name}.main.1" for name, module in network.named_modules() if isinstance(module, ResidualBlock)
    ]
    initialize_weights = create_identity_initializer(
        zero_layers=["feat_extract.5", "ConvsOut", *residual_layers], high_pass_layers=["feat_extract.0.main.0"]
    )
    initialize_weights(network)


class MIMOUNet(nn.Module):
    size_multiple = 4
    recipe = Recipe(
        lr=3e-4,
        batch=2,
        crop=64,
        betas=(0.9, 0.9),
        loss=compute_full_resolution_loss,
        initialise=initialize_as_identity,
    )
    paper_recipe = Recipe(lr=1e-4, batch=4, crop=256, epochs=3000, schedule=compute_step_decay)

    def __init__(self, plus: bool, width: int = 32, in_channels: int = 3) -> None:
        super().__init__()
        widths = (width, 2 * width, 4 * width)
        decoder_widths = (4 * width, 2 * width)  # before each upsampling
        block_count = 20 if plus else 8
        self.Encoder = nn.ModuleList(ResidualGroup(channels, block_count) for channels in widths)
        self.Decoder = nn.ModuleList(ResidualGroup(channels, block_count) for channels in reversed(widths))
        self.feat_extract = nn.ModuleList(
            [
                ConvLayer(create_conv(in_channels, width)),
                ConvLayer(create_conv(width, 2 * width, stride=2)),
                ConvLayer(create_conv(2 * width, 4 * width, stride=2)),
                ConvLayer(nn.ConvTranspose2d(4 * width, 2 * width, 4, stride=2, padding=1)),
                ConvLayer(nn.ConvTranspose2d(2 * width, width, 4, stride=2, padding=1)),
                ConvLayer(create_conv(width, in_channels), relu=False),
            ]
        )
        self.Convs = nn.ModuleList(ConvLayer(create_conv(channels, channels // 2, 1)) for channels in decoder_widths)
        self.ConvsOut = nn.ModuleList(
            ConvLayer(create_conv(channels, in_channels), relu=False) for channels in decoder_widths
        )
        self.AFFs = nn.ModuleList(AsymmetricFeatureFusion(sum(widths), channels) for channels in widths[:2])
        self.FAM1 = FeatureAttention(4 * width)
        self.SCM1 = ShallowConvModule(4 * width, in_channels)
        self.FAM2 = FeatureAttention(2 * width)
        self.SCM2 = ShallowConvModule(2 * width, in_channels)
        self.dropout = nn.Dropout2d(0.1) if plus else nn.Identity()

    def forward(self, images: Tensor) -> Tensor | list[Tensor]:
        half_images = images[..., ::2, ::2]
        quarter_images = images[..., ::4, ::4]
        full_features = self.Encoder[0](self.feat_extract[0](images))
        half_features = self.Encoder[1](self.FAM2(self.feat_extract[1](full_features), self.SCM2(half_images)))
        quarter_features = self.Encoder[2](self.FAM1(self.feat_extract[2](half_features), self.SCM1(quarter_images)))
        feature_maps = [full_features, half_features, quarter_features]

        x = self.Decoder[0](quarter_features)
        scale_outputs = []
        for index, downsampled_images in enumerate((quarter_images, half_images)):
            scale_outputs.append(downsampled_images + self.ConvsOut[index](x))
            level = 1 - index
            skip = self.dropout(self.AFFs[level](feature_maps, feature_maps[level]))
            x = self.Convs[index](torch.cat([self.feat_extract[index + 3](x), skip], 1))
            x = self.Decoder[index + 1](x)
        restored = images + self.feat_extract[5](x)
        return [*scale_outputs, restored] if self.training else restored

    @staticmethod
    def loss(scale_outputs: list[Tensor], sharp: Tensor) -> Tensor:
        losses = []
        for restored in scale_outputs:
            target = F.interpolate(sharp, restored.shape[2:], mode="bilinear")
            content_loss = F.l1_loss(restored, target)
            losses.append(content_loss + FREQUENCY_LOSS_WEIGHT * compute_frequency_loss(restored, target))
        return torch.stack(losses).sum()
