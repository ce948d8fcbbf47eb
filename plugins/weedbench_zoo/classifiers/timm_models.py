"""Any timm model as a classifier."""

from pathlib import Path
from typing import Any

import timm
from torch import Tensor, nn
from torch.nn import functional as F

from weedbench import Recipe
from weedbench_zoo.backbones import (
    InputNormalization,
    get_dynamic_size_options,
    get_pretrained_config,
    load_pretrained_classifier,
)


class TimmClassifier(nn.Module):
    min_size = 96  # Inception needs 75

    def __init__(
        self,
        classes: int,
        model: str = "resnet18",
        any_size: bool = False,
        band_names: tuple[str, ...] = ("red", "green", "blue"),
    ) -> None:
        """With `any_size`, a transformer takes the training size, instead of images resized to its pretraining size."""
        super().__init__()
        config = get_pretrained_config(model)
        self.size_options = get_dynamic_size_options(model) if any_size else {}
        if any_size and config.fixed_input_size and not self.size_options:
            raise ValueError(f"any_size needs a ViT, DeiT, EVA or Swin model, but {model} has a fixed input size")
        self.model_name = model
        self.class_count = classes
        self.band_names = band_names
        self.normalise = InputNormalization(model, band_names)
        self.model: Any = timm.create_model(model, num_classes=classes, in_chans=len(band_names), **self.size_options)
        self.fixed_input_shape = config.input_size[1:] if config.fixed_input_size and not any_size else None
        if self.size_options:
            self.size_multiple = self.model.patch_embed.patch_size[0]

        # Models without batch norm, such as VGG and transformers, need a lower learning rate.
        has_batch_norm = any(isinstance(module, nn.BatchNorm2d) for module in self.model.modules())
        image_size = self.fixed_input_shape[0] if self.fixed_input_shape else 128
        self.recipe = Recipe(lr=1e-3 if has_batch_norm else 1e-4, batch=16, resize=image_size, weight_decay=1e-2)

    def forward(self, images: Tensor) -> Tensor:
        if self.fixed_input_shape and images.shape[2:] != self.fixed_input_shape:
            images = F.interpolate(images, self.fixed_input_shape, mode="bilinear", antialias=True)
        return self.model(self.normalise(images))

    def load_pretrained(self, file: Path | None) -> None:
        self.model = load_pretrained_classifier(self.model_name, file, self.band_names, **self.size_options)
        self.model.reset_classifier(self.class_count)
