"""The generator of DeblurGAN-v2 (Kupyn et al., ICCV 2019).

The authors run inference in training mode with a batch size of 1, where batch norm equals instance norm. Every
normalization layer here is an instance norm, so the output matches theirs and is independent of the batch.
"""

import re
from collections import OrderedDict
from pathlib import Path
from typing import Any, Literal

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from weedbench import Recipe, load_timm_weights
from weedbench_zoo.backbones import load_state_subset
from weedbench_zoo.checksums import get_expected_sha256
from weedbench_zoo.deblurrers.adversarial import AdversarialStep
from weedbench_zoo.deblurrers.initialization import create_identity_initializer
from weedbench_zoo.layers import create_conv, create_conv_block

StateDict = dict[str, Tensor]

TIMM_MODEL_NAMES = {"inception": "inception_resnet_v2.tf_in1k", "mobilenet": "mobilenetv2_100.ra_in1k"}
# The backbone layers whose outputs feed the feature pyramid, with their channel counts.
FEATURE_LAYERS = {
    "inception": {"conv2d_1a": 32, "maxpool_3a": 64, "maxpool_5a": 192, "mixed_6a": 1088, "mixed_7a": 2080},
    "mobilenet": {"blocks_0_0": 16, "blocks_1_1": 24, "blocks_2_2": 32, "blocks_3_3": 64, "blocks_5_1": 160},
}
# The padding of each pyramid level, which compensates for Inception's unpadded convolutions.
INCEPTION_PADDING = ([0, 1, 0, 1], [1, 1, 1, 1], [1, 2, 1, 2], [1, 1, 1, 1], [1, 1, 1, 1])

# Keys of the authors' checkpoints that have no counterpart here.
RUNNING_STATISTICS_KEY = re.compile(r"\.(running_mean|running_var|num_batches_tracked)$")
REDUNDANT_KEY = re.compile(r"fpn\.(enc\d|features\.1[678]|inception\.(repeat_2|block8|conv2d_7b|last_linear))\.")
# timm's name for each layer index in the authors' MobileNetV2 blocks. The first block has no expansion layer.
FIRST_BLOCK_LAYERS = {0: "conv_dw", 1: "bn1", 3: "conv_pw", 4: "bn2"}
INVERTED_RESIDUAL_LAYERS = {0: "conv_pw", 1: "bn1", 3: "conv_dw", 4: "bn2", 6: "conv_pwl", 7: "bn3"}


def create_backbone(name: str) -> nn.Sequential:
    """Create the timm model up to its last feature layer, flattened and with instance norm in place of batch norm."""
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    for layer_name, layer in timm.create_model(TIMM_MODEL_NAMES[name]).named_children():
        if layer_name == "blocks":
            for stage_index, stage in enumerate(layer):
                layers |= {f"blocks_{stage_index}_{index}": block for index, block in enumerate(stage)}
        else:
            layers[layer_name] = layer
    last_layer_name = list(FEATURE_LAYERS[name])[-1]
    backbone = nn.Sequential(layers)[: list(layers).index(last_layer_name) + 1]

    for module_name, module in list(backbone.named_modules()):
        if isinstance(module, timm.layers.BatchNormAct2d):
            norm = nn.InstanceNorm2d(module.num_features, module.eps, affine=True)
            backbone.set_submodule(module_name, nn.Sequential(norm, module.act))
    return backbone


def translate_timm_key(key: str) -> str:
    """Map a state-dict key of the timm model to the key in `create_backbone`'s result."""
    key = re.sub(r"^blocks\.(\d+)\.(\d+)", r"blocks_\1_\2", key)
    return re.sub(r"(\bbn\d?)\.", r"\1.0.", key)


def create_smoothing_block(in_channels: int, out_channels: int) -> nn.Sequential:
    return create_conv_block(in_channels, out_channels, bias=True, norm_layer=nn.InstanceNorm2d)


def create_pyramid_head(in_channels: int, out_channels: int) -> nn.Sequential:
    layers = OrderedDict(
        block0=create_conv(in_channels, out_channels, bias=False),
        relu0=nn.ReLU(inplace=True),
        block1=create_conv(out_channels, out_channels, bias=False),
        relu1=nn.ReLU(inplace=True),
    )
    return nn.Sequential(layers)


def upsample_nearest(x: Tensor, factor: int = 2) -> Tensor:
    return F.interpolate(x, scale_factor=factor) if factor > 1 else x


def compute_linear_decay(step: int, total_steps: int) -> float:
    """Keep the learning rate constant for the first quarter of training, then decay it linearly."""
    return min(1.0, 1.25 - step / total_steps)


class DeblurGANv2(nn.Module):
    size_multiple = 32
    pad_value = 0.5  # zero in the authors' range of [-1, 1]
    recipe = Recipe(
        lr=5e-4, batch=1, crop=128, betas=(0.9, 0.9), initialise=create_identity_initializer(zero_layers=["final"])
    )
    paper_recipe = Recipe(lr=1e-4, batch=1, crop=256, steps=200_000, schedule=compute_linear_decay)

    def __init__(
        self,
        backbone: Literal["inception", "mobilenet"] = "inception",
        perceptual: Literal["vgg19", "vgg16"] = "vgg19",
        perceptual_weights: Path | None = None,
    ) -> None:
        super().__init__()
        self.backbone_name = backbone
        self.vgg_name = perceptual
        self.vgg_file = perceptual_weights
        self.min_size = 128 if backbone == "inception" else 64
        pyramid_width = 256 if backbone == "inception" else 128
        head_width = pyramid_width // 2

        self.backbone = create_backbone(backbone)
        self.fpn = nn.ModuleDict()
        for index in (1, 2, 3):
            self.fpn[f"td{index}"] = create_smoothing_block(pyramid_width, pyramid_width)
        for level, in_channels in enumerate(FEATURE_LAYERS[backbone].values()):
            out_channels = head_width if level == 0 else pyramid_width
            self.fpn[f"lateral{level}"] = create_conv(in_channels, out_channels, 1, bias=False)
        for level in (1, 2, 3, 4):
            self.add_module(f"head{level}", create_pyramid_head(pyramid_width, head_width))
        self.smooth = create_smoothing_block(4 * head_width, head_width)
        self.smooth2 = create_smoothing_block(head_width, head_width // 2)
        self.final = create_conv(head_width // 2, 3)

    def forward(self, images: Tensor) -> Tensor:
        normalized = 2 * images - 1
        laterals = self._compute_laterals(normalized)
        x = laterals[4]
        head_outputs = []
        for level in (4, 3, 2, 1):
            if level < 4:
                x = self.fpn[f"td{4 - level}"](laterals[level] + upsample_nearest(x))
            head = self.get_submodule(f"head{level}")
            head_outputs.append(upsample_nearest(head(x), 2 ** (level - 1)))
        x = self.smooth(torch.cat(head_outputs, 1))
        x = self.smooth2(upsample_nearest(x) + laterals[0])
        residual = self.final(upsample_nearest(x)).tanh()
        return ((normalized + residual).clamp(-1, 1) + 1) / 2

    def _compute_laterals(self, x: Tensor) -> list[Tensor]:
        """Return the lateral connections of the feature pyramid, from the highest resolution to the lowest."""
        laterals: list[Tensor] = []
        for name, layer in self.backbone.named_children():
            x = layer(x)
            if name in FEATURE_LAYERS[self.backbone_name]:
                laterals.append(self.fpn[f"lateral{len(laterals)}"](x))
        if self.backbone_name != "inception":
            return laterals
        return [
            F.pad(lateral, padding, "reflect") for lateral, padding in zip(laterals, INCEPTION_PADDING, strict=True)
        ]

    def training_step(self, net: nn.Module, recipe: Recipe, loss: Any) -> AdversarialStep:
        return AdversarialStep(net, recipe, self.backbone, self.vgg_name, self.vgg_file)

    def load_pretrained(self, file: Path | None) -> None:
        model_name = TIMM_MODEL_NAMES[self.backbone_name]
        timm_state = load_timm_weights(model_name, file, expected_sha256=get_expected_sha256(model_name))
        state = {translate_timm_key(key): value for key, value in timm_state.items()}
        load_state_subset(self.backbone, state, file or self.backbone_name)

    def translate_checkpoint(self, state: StateDict) -> StateDict:
        """Convert the authors' checkpoint, dropping its duplicate and unused layers and its running statistics."""
        timm_prefixes = {"fpn.inception.": "", "fpn.features.0.0.": "conv_stem.", "fpn.features.0.1.": "bn1."}
        block_names = [name for name, _ in self.backbone.named_children() if name.startswith("blocks")]
        for block_index, block_name in enumerate(block_names, 1):
            layer_names = FIRST_BLOCK_LAYERS if block_index == 1 else INVERTED_RESIDUAL_LAYERS
            for layer_index, layer_name in layer_names.items():
                timm_prefixes[f"fpn.features.{block_index}.conv.{layer_index}."] = f"{block_name}.{layer_name}."

        def translate_key(key: str) -> str:
            for prefix, timm_prefix in timm_prefixes.items():
                if key.startswith(prefix):
                    return "backbone." + translate_timm_key(timm_prefix + key.removeprefix(prefix))
            return key

        return {
            translate_key(key): value
            for key, value in state.items()
            if not RUNNING_STATISTICS_KEY.search(key) and not REDUNDANT_KEY.match(key)
        }
