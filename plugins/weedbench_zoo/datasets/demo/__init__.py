"""A synthetic field: rows of a broadleaf crop on stony soil, with grass and rosette weeds between them."""

from weedbench import Dataset, Deferred, Sample
from weedbench_zoo.datasets.demo.plants import compute_bounding_box, generate_plants
from weedbench_zoo.datasets.demo.rendering import render_image, render_mask
from weedbench_zoo.datasets.palettes import CROP_WEED_CLASSES


def build(images: int = 36, width: int = 256, height: int = 192, seed: int = 0) -> Dataset:
    """Generate `images` samples of `width` by `height` pixels."""
    if not (images >= 3 and 32 <= width <= 4096 and 32 <= height <= 4096):
        raise ValueError(
            f"expected at least 3 images, with width and height from 32 to 4096; got {images=}, {width=}, {height=}"
        )
    samples = []
    for index in range(images):
        scene = (seed, index, width, height)
        plants = generate_plants(*scene)
        sample = Sample(
            f"synthetic_{index:03}",
            Deferred(render_image, *scene),
            mask=Deferred(render_mask, *scene),
            boxes=[compute_bounding_box(plant, width, height) for plant in plants],
            labels=[plant.label for plant in plants],
            split=_select_split(index, images),
        )
        samples.append(sample)
    return Dataset(CROP_WEED_CLASSES, samples, synthetic=True)


def _select_split(index: int, image_count: int) -> str:
    test_count = max(1, image_count * 2 // 9)
    validation_count = max(1, image_count // 9)
    if index < test_count:
        return "test"
    return "val" if index < test_count + validation_count else "train"
