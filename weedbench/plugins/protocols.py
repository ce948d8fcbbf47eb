"""The contracts of the objects that builders return. A plugin satisfies them structurally and need not import them.

Images are RGB unless the dataset has other bands. A network's builder that takes `in_channels` receives the band count,
and one that takes `band_names` the names; a builder with neither is run on RGB only.

The `...Attributes` protocols list optional attributes: a plugin declares any subset of them. `weedbench plugin check`
reports an attribute whose name resembles one of these.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from pathlib import Path

    import numpy as np
    from numpy.typing import NDArray
    from torch import Tensor, nn


class Blur(Protocol):
    """A blur. It may also declare any of `BlurAttributes`."""

    def __call__(self, image: NDArray[np.uint8], rng: np.random.Generator, /) -> NDArray[np.uint8]:
        """Return a blurred copy of an H×W×C image, drawing random numbers only from `rng`."""


class BlurAttributes(Protocol):
    """The optional attributes of a blur.

    Attributes:
        reach: The kernel radius: the maximum distance, in pixels, at which one pixel affects another. With it,
            training blurs only a patch and its margin instead of the whole image.
        approximate_reach: Whether pixels beyond `reach` have a small effect, as after JPEG compression. If true,
            `weedbench plugin check` does not verify `reach`.
        uses_paired_images: Whether the dataset's real blurred images replace the synthetic ones.
        requires_full_resolution: Whether `blur_patch` needs a `scale` of 1, as JPEG compression does.
    """

    reach: int | None
    approximate_reach: bool
    uses_paired_images: bool
    requires_full_resolution: bool

    def compute_blurred_window(
        self, image: NDArray[np.uint8], rng: np.random.Generator, window: tuple[slice, slice]
    ) -> NDArray[np.uint8]:
        """Return `blur(image, rng)[window]` with less work, and with the same random draws. Do not modify `image`."""

    def blur_patch(
        self,
        image: Any,
        rng: np.random.Generator,
        window: tuple[slice, slice],
        scale: float,
        statistics: dict[str, NDArray[Any]],
    ) -> NDArray[np.uint8]:
        """Return a training patch: `window` of a random blur of `image`, distributed like that of a test image.

        Args:
            image: The image, resized by `scale`. It has `shape`, and is indexed with a pair of slices. Do not modify
                it.
            rng: The only source of random numbers.
            window: The rows and columns, within `image`.
            scale: The factor, at most 1, by which the blur's extent must shrink.
            statistics: The result of `compute_image_statistics`, or an empty dictionary.
        """

    def prepare_patch(
        self,
        image: Any,
        rng: np.random.Generator,
        window: tuple[slice, slice],
        scale: float,
        statistics: dict[str, NDArray[Any]],
    ) -> dict[str, Any] | None:
        """Do the host's part of `blur_patch`, with the same arguments, and leave the rest to `blur_batch`.

        Returns:
            NumPy arrays, such as the window with its margin and a kernel, and hashable settings. With None, or if a
            preprocessor follows the blur, training calls `blur_patch` instead.
        """

    def blur_batch(self, inputs: dict[str, Any], rng: np.random.Generator) -> Tensor:
        """Blur several training patches on the training device.

        Args:
            inputs: The results of `prepare_patch` for B patches with equal settings. The arrays of each name are padded
                with trailing zeros to their largest shape, and stacked to one tensor on the device.
            rng: The only source of random numbers.

        Returns:
            A B×H×W×C uint8 tensor, in which each patch's window starts at the top left corner.
        """

    def compute_image_statistics(self, image: NDArray[np.uint8]) -> dict[str, NDArray[Any]]:
        """Return what `blur_patch` needs from the whole sharp image. Training calls it once, at full resolution."""


class Preprocessor(Protocol):
    """A deterministic preprocessing step. It may also declare `PreprocessorAttributes`."""

    def __call__(self, image: NDArray[np.uint8], /) -> NDArray[np.uint8]:
        """Return a processed copy of an H×W×C image, of the same shape."""


class PreprocessorAttributes(Protocol):
    """The optional methods of a preprocessor. With both, training processes only a patch after an on-the-fly blur."""

    def compute_image_statistics(self, image: NDArray[np.uint8]) -> dict[str, NDArray[Any]]:
        """Return what `process_patch` needs from one blurred version of the whole image, which may be downscaled."""

    def process_patch(
        self,
        patch: NDArray[np.uint8],
        window: tuple[slice, slice],
        image_size: tuple[int, ...],
        statistics: dict[str, NDArray[Any]],
    ) -> NDArray[np.uint8]:
        """Process `patch`, which is `window` of an image whose height and width are `image_size`."""


class Deblurrer(Protocol):
    """An `nn.Module` that restores images. It may also declare any of `NetworkAttributes`."""

    def forward(self, images: Tensor, /) -> Tensor | list[Tensor]:
        """Map B×C×H×W images in [0, 1] to the same. In training it may return a list, for `loss`."""


class Segmenter(Protocol):
    """An `nn.Module`, built with `classes=N`, that labels pixels. It may also declare any of `NetworkAttributes`."""

    def forward(self, images: Tensor, /) -> Tensor | list[Tensor]:
        """Map B×C×H×W images in [0, 1] to B×classes×H×W logits. In training it may return a list, for `loss`."""


class Classifier(Protocol):
    """An `nn.Module`, built with `classes=N`, that labels images. It may also declare any of `NetworkAttributes`."""

    def forward(self, images: Tensor, /) -> Tensor | list[Tensor]:
        """Map B×C×H×W images in [0, 1] to B×classes logits. In training it may return a list, for `loss`."""


class Detector(Protocol):
    """An `nn.Module`, built with `classes=N`, that predicts boxes. It may also declare any of `DetectorAttributes`."""

    def forward(
        self, images: Tensor, targets: list[dict[str, Tensor]] | None = None, /
    ) -> list[dict[str, Tensor]] | Tensor:
        """Detect objects, or compute the training loss.

        Args:
            images: B×C×H×W images in [0, 1].
            targets: In training, each image's `boxes` and `labels`.

        Returns:
            With `targets`, the loss. Otherwise each image's `boxes` (xyxy, in pixels), `scores` and 0-based `labels`.
        """


class NetworkAttributes(Protocol):
    """The optional attributes of any network.

    Attributes:
        size_multiple: The input's height and width are padded to a multiple of this.
        min_size: The input's height and width are padded to at least this.
        pad_value: The constant to pad with. By default, padding is by reflection.
        tile: The preferred maximum tile size.
        recipe: The `weedbench.Recipe` for the quick, standard and long budgets.
        paper_recipe: The `weedbench.Recipe` for the paper budget.
    """

    size_multiple: int
    min_size: int
    pad_value: float
    tile: int
    recipe: Any
    paper_recipe: Any

    def loss(self, output: Any, target: Any, /) -> Tensor:
        """Compute the training loss. The task's default is negative PSNR, cross-entropy with Dice, or cross-entropy."""

    def training_step(self, net: nn.Module, recipe: Any, loss: Callable[..., Tensor], /) -> Any:
        """Return a custom `weedbench.TrainingStep`, as a GAN needs. `net` is this network or its optimized form."""

    def load_pretrained(self, file: Path | None, /) -> None:
        """Load published backbone weights, from `file` unless it is None. The builder itself must download nothing."""

    def load_paper_pretrained(self, file: Path | None, /) -> None:
        """Replace `load_pretrained` at the paper budget, if the paper started from other weights."""

    def translate_checkpoint(self, state: dict[str, Tensor], /) -> dict[str, Tensor]:
        """Rename the keys of another implementation's state dictionary to those of this network."""

    def read_checkpoint(self, path: Path, /) -> dict[str, Tensor] | None:
        """Read a checkpoint in a custom format; return None if `path` is not in that format."""


class DetectorAttributes(NetworkAttributes, Protocol):
    """The optional attributes of a detector."""

    def candidates(self, images: Tensor, /) -> tuple[Tensor, Tensor]:
        """Return B×N×4 boxes and B×N×classes scores before non-maximum suppression. ONNX export requires it."""

    def fit_anchors(self, sizes: Tensor, /) -> None:
        """Receive the N×2 widths and heights of the training boxes, before training starts."""


class SubmoduleAttributes(Protocol):
    """The optional attributes of a network's submodules.

    Attributes:
        lr_share: The multiplier of the recipe's learning rate for this submodule, such as a pretrained encoder.
    """

    lr_share: float


class Metric(Protocol):
    """Further score columns. It may also declare any of `MetricAttributes`.

    Its builder receives those of `class_names`, `class_roles`, `band_names`, `gsd_mm` and `device` that it takes.

    Attributes:
        tasks: The tasks whose predictions it scores: "segmentation", "detection", "classification" or "restoration".
            A metric of restoration scores the test images of every row.
        columns: The names of its columns.
        higher_is_better: The direction of all columns, or of each column by name.
    """

    tasks: Sequence[str]
    columns: Sequence[str]
    higher_is_better: bool | Mapping[str, bool]

    def compute_statistics(self, target: Any, prediction: Any, /) -> Mapping[str, Any]:
        """Compare the prediction for one image with its ground truth. Modify neither.

        Args:
            target: The `weedbench.Sample` with the labels. For restoration, its `image` is the sharp image.
            prediction: An H×W mask of class indices; a dict of the lists `boxes`, `scores` and `labels`; a class
                index; or an H×W×C uint8 image.

        Returns:
            For each column, a number, which is averaged over the images; or a (numerator, denominator) pair, of
            which each part is summed over the images before the division; or a list of such pairs, such as one
            per class, whose ratios are then averaged. None or NaN excludes the image.
        """


class MetricAttributes(Protocol):
    """The optional attributes of a metric.

    Attributes:
        cache_key: A text for whatever determines the scores besides the code, the options and the data.
        macs_per_pixel: The multiply-accumulates for one image pixel, for the estimate of `run --dry-run`.
    """

    cache_key: str | None
    macs_per_pixel: float

    def aggregate(self, statistics: list[dict[str, Any]], /) -> Mapping[str, float | None]:
        """Compute each column from the statistics of all images, which may then be any JSON values or arrays."""

    def prepare(self) -> None:
        """Load or download what the metric needs. `run` calls it before any training; keep the builder quick."""
