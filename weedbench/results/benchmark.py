"""The definition of the benchmark. It is a TOML file beside the built-in components, since it names them."""

import os
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Annotated

import msgspec

from weedbench.errors import create_unknown_name_error
from weedbench.plugins.registry import BUILT_IN_DISTRIBUTION
from weedbench.utils.toml_files import read_toml_file
from weedbench.utils.validation import validate_model

DEFINITION_VARIABLE = "WEEDBENCH_BENCHMARK"  # the path of a file that replaces the built-in definition
BUILT_IN_DEFINITION = "benchmarks/v1.toml"
PIPELINE_TRACK = "pipeline"
DEBLURRING_TRACK = "deblurring"
TRAINING_VARIANTS = ("augmented", "sharp", "blurred", "mixed", "restored")  # the first is the default

NonEmpty = msgspec.Meta(min_length=1)


class BenchmarkBlur(msgspec.Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    label: str  # as `--blur` takes it, without options at their defaults
    revision: int


class Condition(msgspec.Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    name: Annotated[str, msgspec.Meta(pattern=r"\A[^,/=]+\Z")]
    blur: BenchmarkBlur | None = None  # None tests on the dataset's own images


class ReferenceSegmenter(msgspec.Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    segmenter: str  # its label, without `weights`
    file: str  # the path of its checkpoint in the directory of published weights
    sha256: str  # of that file; empty until it is published


class BenchmarkDataset(msgspec.Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    name: str
    classes: list[str]
    split: str  # `RunSpec.split`
    data: dict[str, str]  # `RunSpec.data`
    test_groups: str  # `hash_test_groups` of a record
    test_pixel_counts: str  # `hash_pixel_counts` of a record
    reference: ReferenceSegmenter
    conditions: Annotated[list[Condition], NonEmpty]
    as_captured: bool = False  # whether the images have real blur

    def get_train_variant(self, variant: str, joint: bool) -> str:
        """Return the image variant that the model of an entry with the training variant `variant` trains on."""
        if not self.as_captured:
            return variant
        if variant != "restored":
            return "sharp"
        return "restored" if joint else "sharp_restored"  # joint training needs the synthetic blur's target


class Benchmark(msgspec.Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    version: int
    budget: str  # the label of each network's budget
    train_blur: BenchmarkBlur
    cost_dataset: str  # the cost is that of one of its test images
    cost_image_size: tuple[int, int]  # the width and the height of that image
    evaluation_revisions: dict[str, int]  # of the stages that produce test images and statistics, where above 1
    datasets: Annotated[list[BenchmarkDataset], NonEmpty]

    def get_dataset(self, name: str) -> BenchmarkDataset:
        if dataset := self.find_dataset(name):
            return dataset
        raise create_unknown_name_error("benchmark dataset", name, [dataset.name for dataset in self.datasets])

    def find_dataset(self, name: str) -> BenchmarkDataset | None:
        return next((dataset for dataset in self.datasets if dataset.name == name), None)


def load_benchmark() -> Benchmark:
    """Return the definition in the file $WEEDBENCH_BENCHMARK, or else the built-in one."""
    if path := os.environ.get(DEFINITION_VARIABLE):
        return read_benchmark(Path(path).expanduser())
    return _load_built_in_benchmark()


def read_benchmark(path: Path) -> Benchmark:
    return validate_model(read_toml_file(path), Benchmark, path)


def get_built_in_definition_path() -> Path:
    (entry_point,) = distribution(BUILT_IN_DISTRIBUTION).entry_points.select(group="weedbench")
    return Path(entry_point.load().__file__).parent / BUILT_IN_DEFINITION


@cache
def _load_built_in_benchmark() -> Benchmark:
    return read_benchmark(get_built_in_definition_path())
