"""The image variants on which a model is trained and tested."""

import re
from dataclasses import dataclass

from weedbench.errors import create_unknown_name_error

# A view is one version of each image. An image variant pools one or more views.
VARIANT_VIEWS = {
    "sharp": ("sharp",),
    "blurred": ("blurred",),
    "restored": ("restored",),  # blurred, then deblurred
    "sharp_restored": ("sharp_restored",),  # sharp, then deblurred
    "mixed": ("sharp", "blurred"),
    "mixed_restored": ("sharp_restored", "restored"),
    "augmented": ("augmented",),  # blurred on the fly at every training step
}
RESTORATION_SOURCES = {"restored": "blurred", "sharp_restored": "sharp"}


def describe_variants(text: str, as_captured: bool) -> str:
    """Return the name of a view, an image variant or a scheme for display. Images with real blur are not sharp."""
    if not as_captured:
        return text
    return re.sub(r"\bsharp\b", "as captured", text.replace("sharp_restored", "as captured, restored"))


@dataclass(frozen=True)
class Scheme:
    """The image variants on which a model is trained and tested.

    Attributes:
        train: "sharp", "blurred", "restored", "sharp_restored", "mixed", "mixed_restored" or "augmented".
        test: Any of those except "augmented".
        train_blur: The blur for training, if it differs from the blur for testing.

    Raises:
        WeedbenchError: `train` or `test` is not an image variant.
    """

    train: str
    test: str
    train_blur: str | None = None

    def __post_init__(self) -> None:
        if self.train not in VARIANT_VIEWS:
            raise create_unknown_name_error("training image variant", self.train, VARIANT_VIEWS)
        if self.test not in VARIANT_VIEWS.keys() - {"augmented"}:
            raise create_unknown_name_error("test image variant", self.test, VARIANT_VIEWS.keys() - {"augmented"})

    @property
    def restores_test_images(self) -> bool:
        return VARIANT_VIEWS[self.test][-1] in RESTORATION_SOURCES

    @property
    def needs_deblurrer(self) -> bool:
        return any(view in RESTORATION_SOURCES for view in (*VARIANT_VIEWS[self.train], *VARIANT_VIEWS[self.test]))
