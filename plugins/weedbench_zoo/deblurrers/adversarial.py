"""DeblurGAN-v2's training step: two discriminators, a relativistic least-squares loss and a perceptual loss."""

from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.models import vgg
from torchvision.transforms.functional import normalize

from weedbench import Recipe, TrainingStep, load_timm_weights
from weedbench_zoo.backbones import load_state_subset
from weedbench_zoo.checksums import get_expected_sha256

ADVERSARIAL_WEIGHT = 0.001
PERCEPTUAL_WEIGHT = 0.006
HISTORY_LENGTH = 50
PATCH_DISCRIMINATOR_WIDTHS = (64, 128, 256)
FULL_DISCRIMINATOR_WIDTHS = (64, 128, 256, 512, 512)
IMAGENET_MEAN = [0.485, 0.456, 0.406]
IMAGENET_STD = [0.229, 0.224, 0.225]
VGG_DOWNLOAD_HINT = "Pass the file as the option perceptual_weights=FILE, or use VGG-16 with perceptual=vgg16."


class Discriminator(nn.Module):
    """A PatchGAN discriminator for images in [0, 1], with a buffer of its recent mean scores."""

    history: Tensor  # row 0 is for sharp (real) images, row 1 for restored (fake) images

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.model = nn.Sequential(nn.Conv2d(3, widths[0], 4, stride=2, padding=2), nn.LeakyReLU(0.2))
        for index, (in_channels, out_channels) in enumerate(pairwise([*widths, 512]), 1):
            stride = 2 if index < len(widths) else 1
            conv = nn.Conv2d(in_channels, out_channels, 4, stride, padding=2)
            self.model.extend([conv, nn.InstanceNorm2d(out_channels), nn.LeakyReLU(0.2)])
        self.model.append(nn.Conv2d(512, 1, 4, padding=2))
        self.register_buffer("history", torch.full((2, HISTORY_LENGTH), torch.nan))

    def forward(self, images: Tensor) -> Tensor:
        return self.model(2 * images - 1)

    def record_scores(self, real_scores: Tensor, fake_scores: Tensor) -> None:
        means = torch.stack([real_scores, fake_scores]).detach().mean((2, 3, 4))
        self.history.copy_(torch.cat([self.history, means], 1)[:, -HISTORY_LENGTH:])

    def compute_relativistic_loss(self, real_scores: Tensor, fake_scores: Tensor, margin: float) -> Tensor:
        """Compute the RaGAN-LS loss. `margin`, the target of real minus fake, is 1, or -1 for the generator."""
        real_mean, fake_mean = self.history.nanmean(1)
        real_loss = (real_scores - fake_mean - margin).square().mean()
        fake_loss = (fake_scores - real_mean + margin).square().mean()
        return (real_loss + fake_loss) / 2


class AdversarialStep(TrainingStep):
    """Updates the discriminators, then the generator."""

    extra_macs_per_pixel = 5.4e5  # three passes of both discriminators; two forward and one backward pass of VGG

    def __init__(
        self, network: nn.Module, recipe: Recipe, backbone: nn.Module, vgg_name: str, vgg_file: Path | None
    ) -> None:
        super().__init__(network, recipe, self.compute_content_loss)
        self.backbone_parameters = list(backbone.parameters())
        is_paper_recipe = bool(recipe.steps)
        self.frozen_backbone_steps = 3000 if is_paper_recipe else 0
        self.pixel_weight = 0.5 if is_paper_recipe else 20.0  # a short run gains PSNR only if the pixel loss dominates
        self.discriminators = nn.ModuleList(
            [Discriminator(PATCH_DISCRIMINATOR_WIDTHS), Discriminator(FULL_DISCRIMINATOR_WIDTHS)]
        )
        self.discriminator_optimizer = self.add_optimizer(self.discriminators.parameters())

        # The layers up to conv3_3, before its ReLU, which VGG-16 and VGG-19 have in common.
        self.features = vgg.make_layers(vgg.cfgs["D"][:9])[:15].requires_grad_(False)
        model_name = f"{vgg_name}.tv_in1k"
        state = load_timm_weights(model_name, vgg_file, VGG_DOWNLOAD_HINT, get_expected_sha256(model_name))
        load_state_subset(self.features, state, vgg_file or vgg_name, lambda key: f"features.{key}")

    def compute_content_loss(self, restored: Tensor, sharp: Tensor) -> Tensor:
        restored = normalize(restored, IMAGENET_MEAN, IMAGENET_STD)
        sharp = normalize(sharp, IMAGENET_MEAN, IMAGENET_STD)
        pixel_loss = self.pixel_weight * F.mse_loss(restored, sharp)
        perceptual_loss = PERCEPTUAL_WEIGHT * F.mse_loss(self.features(restored), self.features(sharp))
        return pixel_loss + perceptual_loss

    def compute_adversarial_loss(self, restored: Tensor, sharp: Tensor, for_generator: bool) -> Tensor:
        margin = -1 if for_generator else 1
        losses = []
        for discriminator in self.discriminators:
            assert isinstance(discriminator, Discriminator)
            with torch.set_grad_enabled(not for_generator):
                real_scores = discriminator(sharp)
            fake_scores = discriminator(restored)
            if not for_generator:
                discriminator.record_scores(real_scores, fake_scores)
            losses.append(discriminator.compute_relativistic_loss(real_scores, fake_scores, margin))
        return ADVERSARIAL_WEIGHT * torch.stack(losses).mean()

    def forward(self, images: Tensor, targets: Tensor, step: int) -> Tensor:
        for parameter in self.backbone_parameters:
            parameter.requires_grad_(step >= self.frozen_backbone_steps)
        if step == self.frozen_backbone_steps:
            self.optimizer.state.clear()
        restored = self.net(images)

        discriminator_loss = self.compute_adversarial_loss(restored.detach(), targets, for_generator=False)
        self.update_weights(discriminator_loss, self.discriminator_optimizer)

        content_loss = self.compute_content_loss(restored, targets)
        generator_loss = content_loss + self.compute_adversarial_loss(restored, targets, for_generator=True)
        self.update_weights(generator_loss, self.optimizer)
        return generator_loss
