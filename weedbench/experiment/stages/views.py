"""Views of a split's images (sharp, blurred or restored), and the stages that produce them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from weedbench.data.band_files import get_image_suffix, read_bands, write_image
from weedbench.data.blur import apply_blur
from weedbench.data.images import open_image
from weedbench.data.sample import Deferred, Pixels, Sample
from weedbench.data.scheme import RESTORATION_SOURCES
from weedbench.errors import InvalidFileError
from weedbench.experiment.context import ExperimentContext
from weedbench.experiment.stages.base import Stage
from weedbench.experiment.stages.network import NetworkStage
from weedbench.utils.files import write_atomically
from weedbench.utils.hashing import create_rng, hash_values
from weedbench.utils.progress import track_progress


def get_image_path(directory: Path, sample: Sample, bands: Sequence[str] | None = None) -> Path:
    """Return the path of a sample's image with `bands` in a cache entry; without `bands`, that of its mask."""
    return directory / f"{hash_values(sample.id)[:24]}{get_image_suffix(bands) if bands else '.png'}"


def write_images(
    directory: Path,
    samples: list[Sample],
    compute_pixels: Callable[[Sample], Pixels],
    title: str,
    bands: Sequence[str] | None = None,
) -> None:
    """Write one image with `bands`, or else one mask, per sample. Keep those that an interrupted run completed."""
    pending = [sample for sample in samples if not _is_readable(get_image_path(directory, sample, bands), bands)]
    for sample in track_progress(pending, title):
        pixels = compute_pixels(sample)
        with write_atomically(get_image_path(directory, sample, bands)) as temporary_path:
            if bands:
                write_image(temporary_path, pixels, bands)
            else:
                Image.fromarray(pixels).save(temporary_path, "PNG", compress_level=1)


def _is_readable(path: Path, bands: Sequence[str] | None) -> bool:
    try:
        if bands and path.suffix != ".png":
            read_bands(path, bands)
        else:
            with open_image(path) as image:
                image.verify()
    except InvalidFileError:
        return False
    return True


@dataclass(frozen=True)
class View:
    """One version of each image of a split."""

    context: ExperimentContext
    split: str
    name: str
    stage: Stage | None = None  # produces the images, unless they are the dataset's own
    uses_paired_images: bool = False  # whether they derive from real blurred images, which may have their own labels

    @property
    def content_hash(self) -> str:
        """A hash of the dataset's images and labels behind this view."""
        return self._hash_fields("image", "labels")

    @property
    def image_hash(self) -> str:
        """The same without the labels."""
        return self._hash_fields("image")

    @property
    def sharp_samples(self) -> list[Sample]:
        return self.context.splits[self.split]

    def load_samples(self) -> list[Sample]:
        return [self._convert_sample(sample) for sample in self.sharp_samples]

    def _hash_fields(self, *fields: str) -> str:
        return self.context.hash_split(self.split, *((*fields, "twin") if self.uses_paired_images else fields))

    def _convert_sample(self, sample: Sample) -> Sample:
        source = sample.twin if self.uses_paired_images and sample.twin else sample
        # The planner rejects spatial labels of the sharp image for an unaligned pair.
        labeled = source if source.is_labeled else sample
        image = source.image_source
        if self.stage:
            bands = self.context.dataset.bands
            image = Deferred(read_bands, get_image_path(self.stage.get_entry().directory, sample, bands), bands)
        return Sample(
            sample.id,
            image,
            mask=labeled.mask_source,
            boxes=labeled.boxes,
            labels=labeled.labels,
            crowd_boxes=labeled.crowd_boxes,
            crowd_labels=labeled.crowd_labels,
            label=labeled.label,
            group=sample.group,
        )


class BlurStage(Stage):
    name = "blur"
    revision = 1

    def __init__(self, context: ExperimentContext, split: str) -> None:
        parameters = [context.blur.fingerprint, context.hash_split(split, "image")]
        super().__init__(context, f"blur {split} images with {context.blur.label}", parameters)
        self.split = split

    def compute_result(self, directory: Path) -> dict[str, Any]:
        blur_seed = self.context.blur.settings.get("seed", 0)

        def blur_sample(sample: Sample) -> Pixels:
            # The training seed is left out, so that every model is tested on the same images.
            return apply_blur(self.context.blur_function, sample.image, create_rng("blur", blur_seed, sample.id))

        write_images(directory, self.context.splits[self.split], blur_sample, self.title, self.context.dataset.bands)
        return {}


class RestoreStage(Stage):
    name = "restore"
    revision = 1

    def __init__(self, source: View, deblurrer: NetworkStage) -> None:
        title = f"restore {source.name} {source.split} images with {deblurrer.config.label}"
        parameters = [deblurrer.config.fingerprint, source.image_hash, source.context.hardware.numerics]
        super().__init__(source.context, title, parameters, [deblurrer, deblurrer.onnx_stage, source.stage])
        self.source = source
        self.deblurrer = deblurrer

    def compute_result(self, directory: Path) -> dict[str, Any]:
        predictor = self.deblurrer.create_predictor()
        samples = self.source.load_samples()
        bands = self.context.dataset.bands
        write_images(directory, samples, lambda sample: predictor(sample.image, sample.id), self.title, bands)
        return {}


def create_view(context: ExperimentContext, split: str, name: str, deblurrer: NetworkStage | None = None) -> View:
    """Create the view called `name`. Without a deblurrer, a restored view is its source view."""
    if name in RESTORATION_SOURCES:
        source = create_view(context, split, RESTORATION_SOURCES[name])
        if deblurrer is None:
            return source
        return View(context, split, name, RestoreStage(source, deblurrer), source.uses_paired_images)
    if name == "sharp":
        return View(context, split, name)
    if context.uses_paired_images:
        return View(context, split, name, uses_paired_images=True)
    return View(context, split, name, BlurStage(context, split))
