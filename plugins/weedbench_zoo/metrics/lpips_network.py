"""LPIPS 0.1 (Zhang et al., CVPR 2018) on ImageNet's VGG-16. Lower is more similar."""

from functools import lru_cache
from importlib.metadata import distribution
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torchvision.models import vgg
from torchvision.transforms.functional import normalize

import weedbench

SCALE_BOUNDARIES = (0, 4, 9, 16, 23, 30)  # layer indices; each scale ends with a ReLU
TILE_SIZE = 1344
TILE_MARGIN = 112  # pixels around a tile, which cover the backbone's receptive field
IMAGENET_MEAN = [0.485, 0.456, 0.406]
IMAGENET_STD = [0.229, 0.224, 0.225]
DOWNLOAD_HINT = "Set the environment variable WEEDBENCH_VGG16 to a local copy of that file, or omit --lpips."

Pixels = NDArray[np.uint8]


class FeaturePyramid(nn.Module):
    """Returns the backbone's output at each scale."""

    def __init__(self, backbone: nn.Sequential) -> None:
        super().__init__()
        self.scales = nn.ModuleList(backbone[start:end] for start, end in pairwise(SCALE_BOUNDARIES))

    def forward(self, images: Tensor) -> list[Tensor]:
        features = [normalize(images, IMAGENET_MEAN, IMAGENET_STD)]
        for layers in self.scales:
            features.append(layers(features[-1]))
        return features[1:]


class LpipsNetwork:
    """The backbone, with the channel weights that the lpips package ships."""

    def __init__(self, backbone: nn.Sequential, device: str) -> None:
        self.device = device
        self.pyramid = weedbench.accelerate(FeaturePyramid(backbone), device, "float32")
        path = str(distribution("lpips").locate_file("lpips/weights/v0.1/vgg.pth"))
        state = torch.load(path, map_location=device, weights_only=True)
        self.channel_weights = [state[f"lin{scale}.model.1.weight"] for scale in range(len(SCALE_BOUNDARIES) - 1)]

    def compute_distance(self, image: Pixels, sharp: Pixels, tile_size: int = TILE_SIZE) -> float | None:
        """Compute LPIPS in float32, tile by tile. Return None if the height or width is less than 16 pixels."""
        height, width = sharp.shape[:2]
        if min(height, width) < 16:
            return None
        if (image == sharp).all():
            return 0.0
        total = 0.0
        for top, left in product(range(0, height, tile_size), range(0, width, tile_size)):
            top_margin = min(top, TILE_MARGIN)
            left_margin = min(left, TILE_MARGIN)
            window = (
                slice(top - top_margin, top + tile_size + TILE_MARGIN),
                slice(left - left_margin, left + tile_size + TILE_MARGIN),
            )
            for scale, distances in enumerate(self._compute_distance_maps(image[window], sharp[window])):
                rows = slice(top_margin >> scale, (top_margin + tile_size) >> scale)
                columns = slice(left_margin >> scale, (left_margin + tile_size) >> scale)
                total += distances[rows, columns].sum().item() / ((height >> scale) * (width >> scale))
        return total

    @torch.no_grad()
    def _compute_distance_maps(self, image: Pixels, sharp: Pixels) -> list[Tensor]:
        scales = zip(self._extract_features(image), self._extract_features(sharp), self.channel_weights, strict=True)
        return [first.sub_(second).square_().mul_(weights).sum(1)[0] for first, second, weights in scales]

    def _extract_features(self, image: Pixels) -> list[Tensor]:
        """Return the features of each scale, with unit length at each position."""
        batch = torch.from_numpy(np.array(image[None], order="C")).to(self.device).permute(0, 3, 1, 2) / 255
        return [features.div_(features.norm(dim=1, keepdim=True) + 1e-10) for features in self.pyramid(batch)]


@lru_cache(maxsize=1)
def load_network(file: Path | None, published_sha256: str, device: str, file_sha256: str | None = None) -> LpipsNetwork:
    """Load the weights in `file`, or else the published ones. `file_sha256` only separates the cached results."""
    state = weedbench.load_timm_weights("vgg16.tv_in1k", file, DOWNLOAD_HINT, published_sha256)
    backbone = vgg.make_layers(vgg.cfgs["D"][:-1]).eval()
    features = {key.removeprefix("features."): value for key, value in state.items() if key.startswith("features.")}
    weedbench.load_state_dict(backbone, features, file or "VGG-16")
    return LpipsNetwork(backbone, device)
