"""Network construction, initial weights and input padding."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import Tensor, nn
from torch.nn import functional as F

from weedbench.errors import InvalidFileError, WeedbenchError
from weedbench.models.box_ops import clip_boxes, is_detection_list, suppress_detections
from weedbench.models.checkpoint import load_weights, read_metadata
from weedbench.plugins.config import ComponentConfig
from weedbench.plugins.options import get_builder_signature
from weedbench.task_specs import find_task_spec
from weedbench.utils.band_names import RGB_BANDS, format_band_names

MIN_TILE_SIZE = 64
INPUT_CONSTRAINT_NAMES = ("size_multiple", "min_size", "pad_value", "tile", "band_count")


def build_network(config: ComponentConfig, class_count: int) -> nn.Module:
    """Build the architecture with random weights. Nothing is downloaded."""
    task = find_task_spec(config.component.kind)
    if task is None:
        raise WeedbenchError(f"{config} is not a network")
    settings = config.settings
    for name in ("lr", "batch", "crop", "scale"):
        if settings.get(name, 1) <= 0:
            raise WeedbenchError(f"{config}: {name} must be above 0")
    if settings.get("tile", MIN_TILE_SIZE) < MIN_TILE_SIZE:
        raise WeedbenchError(f"{config}: tile must be at least {MIN_TILE_SIZE}")
    if "finetune" in settings and "weights" not in settings:
        raise WeedbenchError(f"{config}: finetune needs weights=FILE to start from")
    arguments = _get_band_arguments(config)
    if task.predicts_classes:
        arguments["classes"] = class_count
    net = config.build(**arguments)
    if not isinstance(net, nn.Module):
        raise WeedbenchError(f"{config}: its builder must return a torch.nn.Module, not {type(net).__name__}")
    if len(config.bands) != len(RGB_BANDS):
        vars(net)["band_count"] = len(config.bands)
    return net


def _get_band_arguments(config: ComponentConfig) -> dict[str, Any]:
    """Return the arguments that tell a builder its bands. A builder without such a parameter needs RGB."""
    parameters = get_builder_signature(config.component, config.source).parameters
    values = {"in_channels": len(config.bands), "band_names": config.bands}
    arguments = {name: values[name] for name in values if name in parameters and name not in config.component.fixed}
    if not arguments and config.bands != RGB_BANDS:
        hint = "select them with the dataset option bands=red,green,blue" if set(RGB_BANDS) <= set(config.bands) else ""
        raise WeedbenchError(
            f"{config} needs RGB images, because its builder has no parameter in_channels, but the dataset has the "
            f"bands {format_band_names(config.bands)}; {hint or 'choose another component'}"
        )
    return arguments


def _check_checkpoint_bands(path: Path, bands: tuple[str, ...]) -> None:
    metadata = read_metadata(path)
    if metadata and metadata.bands != bands:
        expected = format_band_names(metadata.bands)
        raise InvalidFileError(
            path,
            f"these weights take the bands {expected}, but the images have {format_band_names(bands)}; select the "
            f"same bands in that order with the dataset option bands={expected}",
        )


def load_initial_weights(net: nn.Module, config: ComponentConfig, is_paper_budget: bool = False) -> bool:
    """Load the user-supplied weights, or else the pretrained backbone. Return whether any weights were loaded."""
    if weights_path := config.settings.get("weights"):
        _check_checkpoint_bands(weights_path, config.bands)
        load_weights(net, weights_path)
        config.verify_files()
        return True
    pretrained = config.settings.get("pretrained", True)
    load_pretrained = getattr(net, "load_pretrained", None)
    if is_paper_budget:
        load_pretrained = getattr(net, "load_paper_pretrained", load_pretrained)
    if load_pretrained is None and isinstance(pretrained, Path):
        raise WeedbenchError(f"{config} has no pretrained backbone; pass a complete checkpoint as weights=FILE")
    if load_pretrained is None or pretrained is False:
        return False
    load_pretrained(None if pretrained is True else pretrained)
    config.verify_files()
    return True


def get_band_count(net: nn.Module) -> int:
    """Return the number of input channels of a network from `build_network`."""
    return getattr(net, "band_count", len(RGB_BANDS))


def get_input_constraints(net: nn.Module) -> dict[str, Any]:
    """Return the attributes in `INPUT_CONSTRAINT_NAMES` that `net` declares."""
    return {name: getattr(net, name) for name in INPUT_CONSTRAINT_NAMES if hasattr(net, name)}


def create_constraint_placeholder(constraints: Mapping[str, Any]) -> nn.Module:
    """Create an identity module that is padded and tiled like the network that declared `constraints`."""
    net = nn.Identity()
    vars(net).update({name: constraints[name] for name in INPUT_CONSTRAINT_NAMES if name in constraints})
    return net


def round_up_input_size(net: nn.Module, size: int) -> int:
    """Return the smallest height or width of at least `size` that `net` accepts."""
    multiple = getattr(net, "size_multiple", 1)
    size = max(size, getattr(net, "min_size", 1))
    return math.ceil(size / multiple) * multiple


def pad_input(net: nn.Module, images: Tensor) -> Tensor:
    """Pad the bottom and right of `images` to a size that `net` accepts, with its `pad_value` or by reflection."""
    height, width = images.shape[2:]
    bottom_padding = round_up_input_size(net, height) - height
    right_padding = round_up_input_size(net, width) - width
    if bottom_padding == right_padding == 0:
        return images
    padding = [0, right_padding, 0, bottom_padding]
    if (pad_value := getattr(net, "pad_value", None)) is not None:
        return F.pad(images, padding, value=pad_value)
    can_reflect = bottom_padding < height and right_padding < width
    return F.pad(images, padding, "reflect" if can_reflect else "replicate")


class PaddedNetwork(nn.Module):
    """Pads images to a size that the wrapped network accepts, and crops its output to the original size."""

    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net
        self.band_count = get_band_count(net)

    def forward(self, images: Tensor) -> Any:
        height, width = images.shape[2:]
        padded = pad_input(self.net, images)
        output = self.net(padded)
        if is_detection_list(output):
            window = [0, 0, width, height]
            return [
                suppress_detections({**detections, "boxes": clip_boxes(detections["boxes"], window)})
                for detections in output
            ]
        is_dense = isinstance(output, Tensor) and output.shape[2:] == padded.shape[2:]
        return output[..., :height, :width] if is_dense else output
