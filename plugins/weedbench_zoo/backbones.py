"""timm backbones and their pretrained weights."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor, nn

from weedbench import RGB_BANDS, WeedbenchError, load_state_dict, load_timm_weights
from weedbench_zoo.band_adaptation import adapt_input_weight, assign_colors
from weedbench_zoo.checksums import get_expected_sha256

# The arguments with which timm's transformers accept any input size: ViT, DeiT and EVA; then Swin.
DYNAMIC_SIZE_OPTIONS = {"dynamic_img_size": True, "strict_img_size": False}


def get_pretrained_config(model_name: str) -> Any:
    """Return the `PretrainedCfg` of a timm model, or timm's default if the model has none."""
    if not timm.is_model(model_name):
        raise ValueError(f"timm has no model {model_name!r}; see timm.list_models()")
    return timm.models.get_pretrained_cfg(model_name) or timm.models.PretrainedCfg()


def get_dynamic_size_options(model_name: str) -> dict[str, Any]:
    """Return the arguments of `timm.create_model` that remove a model's fixed input size, if it has any."""
    if not get_pretrained_config(model_name).fixed_input_size:
        return {}
    model_classes = type(_create_probe_model(model_name)).__mro__
    parameter_names = {name for model_class in model_classes for name in inspect.signature(model_class).parameters}
    return {name: value for name, value in DYNAMIC_SIZE_OPTIONS.items() if name in parameter_names}


def has_single_stride(model_name: str) -> bool:
    """Whether a transformer's feature maps all have the same stride, as those of a plain ViT do."""
    return len(_list_transformer_strides(model_name)) == 1


def require_feature_pyramid(model_name: str, hint: str) -> None:
    """Raise ValueError if the model `has_single_stride`."""
    if len(strides := _list_transformer_strides(model_name)) == 1:
        raise ValueError(
            f"this architecture needs feature maps at several strides, and {model_name} has only stride "
            f"{strides.pop()}; {hint}"
        )


def _list_transformer_strides(model_name: str) -> set[int]:
    if not get_pretrained_config(model_name).fixed_input_size:
        return set()
    return {level["reduction"] for level in getattr(_create_probe_model(model_name), "feature_info", [])}


def _create_probe_model(model_name: str) -> nn.Module:
    """Create a timm model without allocating its weights or advancing the random generator."""
    with torch.random.fork_rng([]):
        try:
            with torch.device("meta"):
                return timm.create_model(model_name)
        except (NotImplementedError, RuntimeError):  # some constructors read tensor values
            return timm.create_model(model_name)


@contextmanager
def explain_size_errors(model_name: str, images: Tensor) -> Iterator[None]:
    """Name the cause if a timm model with a fixed input size fails on `images` of another size."""
    try:
        yield
    except (AssertionError, RuntimeError) as error:
        config = get_pretrained_config(model_name)
        is_other_size = config.fixed_input_size and images.shape[2:] != tuple(config.input_size[1:])
        if not is_other_size or isinstance(error, torch.OutOfMemoryError) or get_dynamic_size_options(model_name):
            raise
        _, height, width = config.input_size
        raise WeedbenchError(
            f"timm's {model_name} is built for {width}x{height} images and failed on another size ({error}); choose "
            "a convolutional, Swin, ViT, DeiT or EVA model"
        ) from error


class InputNormalization(nn.Module):
    """Normalizes images in [0, 1] with the mean and standard deviation of a timm model's pretraining."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, model_name: str, band_names: Sequence[str] = RGB_BANDS) -> None:
        super().__init__()
        config = get_pretrained_config(model_name)
        colors = assign_colors(band_names)
        self.register_buffer("mean", torch.tensor(config.mean)[colors].view(-1, 1, 1))
        self.register_buffer("deviation", torch.tensor(config.std)[colors].view(-1, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.deviation


def load_state_subset(
    module: nn.Module, state: Mapping[str, Tensor], source: Path | str, map_key: Callable[[str], str] = lambda key: key
) -> None:
    """Load `module` from a larger model's `state`. `map_key` maps a key of `module` to its key in `state`."""
    subset = {key: state[map_key(key)] for key in module.state_dict() if map_key(key) in state}
    load_state_dict(module, subset, source)


def load_pretrained_classifier(
    model_name: str, file: Path | None, band_names: Sequence[str] = RGB_BANDS, **options: Any
) -> Any:
    """Create a timm classifier with the RGB weights in `file`, or with the published weights if `file` is None.

    Its first layer is adapted to `band_names`. `options` are passed to `timm.create_model`.
    """
    state = load_timm_weights(model_name, file, expected_sha256=get_expected_sha256(model_name))
    state = {key: value for key, value in state.items() if not key.startswith("AuxLogits.")}
    if tuple(band_names) != RGB_BANDS:
        state |= _adapt_first_layers(model_name, state, band_names)
    model = timm.create_model(model_name, in_chans=len(band_names), **options)
    load_state_dict(model, state, file or model_name)
    return model


def _adapt_first_layers(model_name: str, state: Mapping[str, Tensor], band_names: Sequence[str]) -> dict[str, Tensor]:
    layer_names = get_pretrained_config(model_name).first_conv or ""
    keys = [f"{name}.weight" for name in ([layer_names] if isinstance(layer_names, str) else layer_names)]
    if not all(key in state and state[key].shape[1:-2] == (len(RGB_BANDS),) for key in keys):
        raise WeedbenchError(
            f"the pretrained weights of {model_name} have no first convolution over RGB to adapt to other bands; "
            "choose another model, or pass pretrained=false"
        )
    return {key: adapt_input_weight(state[key], band_names) for key in keys}


def load_backbone_weights(
    backbone: nn.Module, model_name: str, file: Path | None, band_names: Sequence[str] = RGB_BANDS
) -> None:
    """Load pretrained weights into a timm `features_only` model that takes `band_names`."""
    # Loading the whole classifier first rejects a deeper ResNet, whose keys are a superset of a shallower one's.
    classifier = load_pretrained_classifier(model_name, file, band_names)
    # timm's feature extractors flatten nested module names with underscores.
    state = {key.replace(".", "_"): value for key, value in classifier.state_dict().items()}
    load_state_subset(backbone, state, file or model_name, lambda key: key.replace(".", "_").removeprefix("model_"))
