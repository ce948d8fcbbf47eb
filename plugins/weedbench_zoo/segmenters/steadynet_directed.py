"""SteadyNet for blurs that have a fixed direction or shift the image. Geometric augmentation precedes the blur."""

from dataclasses import replace

from weedbench_zoo.segmenters.augmentation import MAX_ZOOM, ColorJitterStep
from weedbench_zoo.segmenters.steadynet import SteadyNet


class DirectedSteadyNet(SteadyNet):
    recipe = replace(SteadyNet.recipe, augment=False, warp=MAX_ZOOM)
    training_step = ColorJitterStep

    # The signature is repeated so that `weedbench list` can parse the options without importing torch.
    def __init__(
        self,
        classes: int,
        encoder: str = "convnext_tiny.fb_in22k_ft_in1k",
        band_names: tuple[str, ...] = ("red", "green", "blue"),
    ) -> None:
        super().__init__(classes, encoder, band_names)
