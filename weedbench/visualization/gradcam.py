"""Grad-CAM (Selvaraju et al., 2017): the image regions that a network's output depends on."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from matplotlib import colormaps
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn

from weedbench.data.sample import Pixels
from weedbench.models.factory import pad_input
from weedbench.models.input_geometry import InputGeometry
from weedbench.models.tensors import resize_maps, to_tensor
from weedbench.visualization.samples import PANEL_SIZE

ACTIVATION_TYPES = (nn.ReLU, nn.ReLU6, nn.LeakyReLU, nn.PReLU, nn.SiLU, nn.Mish, nn.GELU, nn.Hardswish)


def compute_grad_cam(
    network: nn.Module, image: Pixels, geometry: InputGeometry, compute_target: Callable[[Any], Tensor]
) -> NDArray[np.float32] | None:
    """Return a heatmap in [0, 1] at the last activation that affects the scalar `compute_target(output)`."""
    height, width = geometry.get_size(*image.shape[:2])
    batch = pad_input(network, resize_maps(to_tensor(image), (height, width))).contiguous()
    feature_maps: list[Tensor] = []

    def record_output(module: nn.Module, inputs: Any, output: Tensor) -> None:
        if output.dim() == 4 and output.shape[2] > 1:
            feature_maps.append(output)

    activations = [module for module in network.modules() if isinstance(module, ACTIVATION_TYPES)]
    hooks = [module.register_forward_hook(record_output) for module in activations]
    with torch.enable_grad():
        target = compute_target(network(batch))
    for hook in hooks:
        hook.remove()
    for features in reversed(feature_maps):
        (gradient,) = torch.autograd.grad(target, features, retain_graph=True, allow_unused=True)
        if gradient is not None and (gradient.any() or not target):
            heatmap = (gradient.mean((2, 3), keepdim=True) * features.detach()).sum(1, keepdim=True).relu()
            heatmap = resize_maps(resize_maps(heatmap, batch.shape[2:])[..., :height, :width], image.shape[:2])
            return (heatmap / heatmap.max().clamp_min(1e-12))[0, 0].numpy()
    return None


def draw_heatmap(image: Pixels, heatmap: NDArray[np.float32]) -> Image.Image:
    colors = colormaps["turbo"](heatmap, bytes=True)[..., :3]
    overlay = Image.fromarray((0.55 * image + 0.45 * colors).astype(np.uint8))
    return overlay.resize([max(1, round(length * PANEL_SIZE / max(overlay.size))) for length in overlay.size])
