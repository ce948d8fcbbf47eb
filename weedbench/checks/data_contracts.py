"""Contract checks of datasets, blurs, schemes and preprocessors."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from weedbench.data.dataset import raise_fatal_problems
from weedbench.data.loading import load_dataset
from weedbench.data.sample import Pixels
from weedbench.data.scheme import Scheme
from weedbench.plugins.config import ComponentConfig

Check = tuple[str, str, Callable[[], object]]
"""A name, a hint for fixing a failure, and a function that returns a failure message, or a false value on success."""

BUILD_HINT = "give each of the builder's arguments a default, or write it as NAME:key=value; install what it imports"
REACH_MARGIN = 8  # the width of the border, beyond `reach`, that the reach check sets to zero


def _create_test_image(height: int = 61, width: int = 83) -> Pixels:
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)


def _list_transform_checks(config: ComponentConfig, transform: Callable[[Pixels, int], Pixels]) -> Iterator[Check]:
    """Yield the checks of `transform(image, seed)` that blurs and preprocessors share."""

    def check_build() -> str | None:
        return None if callable(config.build()) else "the builder did not return a callable"

    def check_sizes() -> str | None:
        for image in (_create_test_image(), _create_test_image(1, 1), _create_test_image(3, 200)):
            output = np.asarray(transform(image, 0))
            if (output.shape, output.dtype) != (image.shape, np.uint8):
                return f"it returned {output.dtype} {output.shape} for uint8 {image.shape}"
        return None

    def check_input_unchanged() -> str | None:
        image = _create_test_image()
        transform(image, 0)
        return None if np.array_equal(image, _create_test_image()) else "it modified its input array"

    def check_determinism() -> str | None:
        first, second = (transform(_create_test_image(), 1) for _ in range(2))
        return None if np.array_equal(first, second) else "two calls with the same input returned different outputs"

    yield "builds", BUILD_HINT, check_build
    yield "odd and tiny sizes", "return a uint8 array of the input's shape; pad the borders by reflection", check_sizes
    yield "input unchanged", "modify a copy of the input", check_input_unchanged
    yield "repeatable", "keep no state, and draw random numbers only from the `rng` argument", check_determinism


def list_blur_checks(config: ComponentConfig) -> Iterator[Check]:
    get_blur = cache(config.build)

    def blur_image(image: Pixels, seed: int) -> Pixels:
        return get_blur()(image, np.random.default_rng(seed))

    def check_reach() -> str | None:
        reach = getattr(get_blur(), "reach", None)
        if reach is None or getattr(get_blur(), "approximate_reach", False):
            return None
        center = reach + REACH_MARGIN
        image = _create_test_image(2 * center + 1, 2 * center + 1)
        interior = slice(REACH_MARGIN, -REACH_MARGIN)
        masked_image = np.zeros_like(image)
        masked_image[interior, interior] = image[interior, interior]
        difference = blur_image(image, 0)[center, center].astype(int) - blur_image(masked_image, 0)[center, center]
        return f"pixels further away than reach={reach} affect a pixel" if np.abs(difference).max() > 1 else None

    yield from _list_transform_checks(config, blur_image)
    yield "reach", "increase `reach`, or omit it if the blur depends on the whole image", check_reach


def list_preprocessor_checks(config: ComponentConfig) -> Iterator[Check]:
    get_preprocessor = cache(config.build)
    yield from _list_transform_checks(config, lambda image, _: get_preprocessor()(image))


def list_scheme_checks(config: ComponentConfig) -> Iterator[Check]:
    def check_build() -> str | None:
        return None if isinstance(config.build(), Scheme) else "the builder did not return a Scheme"

    yield "builds", "return weedbench.Scheme(train=..., test=...)", check_build


def list_dataset_checks(config: ComponentConfig) -> Iterator[Check]:
    get_dataset = cache(lambda: load_dataset(config))

    def check_build() -> str | None:
        return None if get_dataset().entries else "it has no samples"

    def check_files() -> None:
        raise_fatal_problems(get_dataset().name, get_dataset().get_all_problems())

    def check_determinism() -> str | None:
        is_equal = load_dataset(config).scan().metadata == get_dataset().scan().metadata
        return None if is_equal else "two builds returned different samples"

    yield "builds", f"return a weedbench.Dataset; {BUILD_HINT}", check_build
    yield "files and labels", "`weedbench data check` lists every problem", check_files
    yield "repeatable", "seed every random generator, and give each sample a fixed id", check_determinism


CHECKS_BY_KIND = {
    "dataset": list_dataset_checks,
    "blur": list_blur_checks,
    "scheme": list_scheme_checks,
    "preprocess": list_preprocessor_checks,
}
