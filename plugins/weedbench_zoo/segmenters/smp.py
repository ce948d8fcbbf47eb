"""Any architecture of segmentation-models-pytorch on any timm encoder."""

import re
from pathlib import Path
from typing import Any, Literal

import segmentation_models_pytorch as smp
from segmentation_models_pytorch.decoders.dpt.decoder import DPTDecoder
from torch import Tensor, nn
from torch.nn import functional as F

from weedbench import Recipe, dice_loss
from weedbench_zoo.backbones import (
    InputNormalization,
    explain_size_errors,
    get_dynamic_size_options,
    has_single_stride,
    load_backbone_weights,
)
from weedbench_zoo.segmenters.vit_pyramid import VIT_RECIPE, VIT_TILE_SIZE, ViTPyramid

DPT_PATCH_SIZE = 16  # the patch size that DPT's decoder was designed for
PYRAMID_TEMPLATE = "resnet18"  # a plain ViT's pyramid has the widths and strides of this encoder
ENCODER_PREFIX_PATTERN = re.compile(r"^encoder\.(model\.)?")  # of smp's own encoders, and of its timm encoders


def _create_smp_model(architecture: str, encoder: str, **options: Any) -> Any:
    try:
        # Any encoder_weights other than None would download weights, which is the job of `load_pretrained`.
        return smp.create_model(architecture, f"tu-{encoder}", encoder_weights=None, **options)
    except TypeError as error:
        if "output_stride" not in str(error):
            raise
        raise ValueError(
            f"{architecture} dilates its encoder, which {encoder} does not support; choose an encoder such as "
            "resnet18, or a segmenter such as fpn or segformer"
        ) from error


class _ViTEncoder(ViTPyramid):
    def forward(self, images: Tensor) -> list[Tensor]:
        """Start the list with the image, as smp's encoders do."""
        return [images, *super().forward(images)]


class SmpSegmenter(nn.Module):
    size_multiple = 32
    recipe = Recipe(lr=1.5e-3, batch=4, crop=128, weight_decay=1e-2)

    def __init__(
        self,
        classes: int,
        architecture: str,
        encoder: str = "resnet18",
        attention: str | None = None,
        band_names: tuple[str, ...] = ("red", "green", "blue"),
    ) -> None:
        super().__init__()
        self.encoder_name = encoder
        self.band_names = band_names
        self.normalise = InputNormalization(encoder, band_names)
        self.min_size = 128 if architecture == "pan" else 64
        options: dict[str, Any] = {"classes": classes, "in_channels": len(band_names)}
        if attention:
            options["decoder_attention_type"] = attention
        if architecture == "dpt":
            options["decoder_readout"] = "cat" if "vit" in encoder else "ignore"  # only a transformer has a class token
        if architecture != "dpt" and has_single_stride(encoder):
            self.model = _create_smp_model(architecture, PYRAMID_TEMPLATE, **options)
            self._replace_encoder_with_vit()
        else:
            self.model = _create_smp_model(architecture, encoder, **options, **get_dynamic_size_options(encoder))
        self.resizes_logits = architecture == "dpt" and self.model.encoder.output_stride.bit_count() > 1
        if self.resizes_logits:
            self._adapt_decoder_to_patch_size(options["decoder_readout"])

    def _replace_encoder_with_vit(self) -> None:
        template = self.model.encoder
        widths = template.out_channels[1:]
        self.model.encoder = _ViTEncoder(self.encoder_name, self.band_names, widths, template.output_stride)
        self.recipe = VIT_RECIPE
        self.tile = VIT_TILE_SIZE

    def _adapt_decoder_to_patch_size(self, readout: str) -> None:
        """Decode each token to `DPT_PATCH_SIZE` pixels, since DPT's decoder resamples only by powers of two."""
        encoder = self.model.encoder
        strides = [DPT_PATCH_SIZE] * len(encoder.out_channels)
        self.model.decoder = DPTDecoder(encoder.out_channels, strides, encoder.has_prefix_tokens, readout)
        self.model.initialize()
        self.size_multiple = 2 * encoder.output_stride  # the coarsest feature map has half the token grid's size

    def forward(self, images: Tensor) -> Tensor:
        with explain_size_errors(self.encoder_name, images):
            logits = self.model(self.normalise(images))
        return F.interpolate(logits, images.shape[2:], mode="bilinear") if self.resizes_logits else logits

    def load_pretrained(self, file: Path | None) -> None:
        if isinstance(self.model.encoder, ViTPyramid):
            self.model.encoder.load_pretrained(file)
        else:
            load_backbone_weights(self.model.encoder.model, self.encoder_name, file, self.band_names)

    def translate_checkpoint(self, state: dict[str, Tensor]) -> dict[str, Tensor]:
        """Convert the state dict of a plain smp model, whose input is assumed to be normalized like the encoder's."""
        if not any(key.startswith("encoder.") for key in state):
            return state
        translated = self.normalise.state_dict(prefix="normalise.")
        for key, value in state.items():
            if not key.startswith("encoder.fc."):  # torchvision's unused classifier
                translated["model." + ENCODER_PREFIX_PATTERN.sub("encoder.model.", key)] = value
        return translated


def get_constant_multiplier(step: int, total_steps: int) -> float:
    """Keep the learning rate constant."""
    return 1.0


class WeedSeg(SmpSegmenter):
    """DeBlurWeedSeg's segmenter (Genze et al., Plant Methods 2023)."""

    recipe = Recipe(lr=1.5e-3, batch=4, crop=128, weight_decay=1e-2, patience=4)
    # The paper budget validates 50 times, so 20 validations without a new best score are 2,000 steps.
    paper_recipe = Recipe(
        lr=3e-4, batch=128, crop=128, steps=5000, schedule=get_constant_multiplier, loss=dice_loss, patience=20
    )

    def __init__(
        self,
        classes: int,
        encoder: Literal[
            "resnet18",
            "resnet34",
            "resnet50",
            "resnet101",
            "resnet18.tv_in1k",
            "resnet34.tv_in1k",
            "resnet50.tv_in1k",
            "resnet101.tv_in1k",
        ] = "resnet18",
        band_names: tuple[str, ...] = ("red", "green", "blue"),
    ) -> None:
        super().__init__(classes, "unet", encoder, band_names=band_names)

    def load_paper_pretrained(self, file: Path | None) -> None:
        """The authors started from torchvision's weights, which are not timm's default."""
        model_name = f"{self.encoder_name.partition('.')[0]}.tv_in1k"
        load_backbone_weights(self.model.encoder.model, model_name, file, self.band_names)
