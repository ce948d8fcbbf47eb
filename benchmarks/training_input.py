"""The time and memory that training spends on its input, by dataset size and by blur. Linux only.

Loading and updating run in turn on one thread, so the figures are upper bounds: training overlaps the two.
`sizes` takes about 3 minutes, and 30 GiB of free disk space under --directory, which must not be a tmpfs.
`blurs` covers every built-in recipe with every blur in about 3 minutes; --quick covers four recipes.

python benchmarks/training_input.py [--quick] [--cpu-time] [--network KIND:NAME ...] [sizes] [blurs]
python benchmarks/training_input.py blurs --quick [--blur NAME ...] [--preprocess clahe] [--image-size 5472 3648]
"""

import argparse
import math
import multiprocessing
import re
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

import weedbench
from weedbench import Deferred, Sample, WeedbenchError
from weedbench.backends.torch.optimization import optimize_for_training
from weedbench.hardware import resolve_hardware
from weedbench.models.factory import build_network, round_up_input_size
from weedbench.plugins.config import resolve_component
from weedbench.tasks import load_task
from weedbench.training.array_store import ArrayStore
from weedbench.training.budget import Budget
from weedbench.training.examples import TrainingExample
from weedbench.training.patches import PatchSampler
from weedbench.training.setup import create_training_step, resolve_input_geometry, resolve_recipe, skips_training
from weedbench.training.transfer import dequantize_batch
from weedbench_zoo import classifiers, deblurrers, detectors, segmenters

Clock = Callable[[], float]

CLASS_COUNT = 3
FRAME_SIZE = (1296, 966)
DISTINCT_FILE_COUNT = 4  # larger datasets repeat these files; each sample is still decoded and stored separately
DATASETS = ((12, (1152, 864)), (12, (5472, 3648)), (3000, (1152, 864)))  # image count and size; the first is cached
QUICK_DATASETS = ((12, (1152, 864)), (4, (5472, 3648)), (100, (1152, 864)))
QUICK_NETWORKS = ("segmenter:steadynet", "segmenter:steadynet-lite", "deblurrer:nafnet", "detector:yolov4-tiny")
BLURS = ("trajectory", "trajectory-paper", "linear", "defocus", "kernels", "wind", "rotation")
TIMED_BATCH_COUNT = 4
BATCHES_PER_UPDATE = 4  # in the measurement by dataset size, where loading is much faster than updating


class Training:
    """A randomly initialized network with its recipe, as the standard budget trains it on `samples`."""

    def __init__(self, network_name: str, samples: list[Sample], image_size: tuple[int, int], clock: Clock) -> None:
        kind, name = network_name.split(":", 1)
        config = resolve_component(kind, name)
        budget = Budget("standard")
        network = build_network(config, CLASS_COUNT).train()
        self.samples = samples
        self.image_size = image_size
        self.clock = clock
        self.task = load_task(kind)
        self.recipe = resolve_recipe(self.task, network, config, budget)
        self.geometry = resolve_input_geometry(self.task, network, config, budget, image_size, samples)
        self.patch_size = round_up_input_size(network, self.geometry.resize or self.geometry.tile or self.recipe.crop)
        if skips_training(network, config):
            raise WeedbenchError("it needs no training")
        optimized = optimize_for_training(network, resolve_hardware("cpu").training_hardware)
        self.step = create_training_step(self.task, network, optimized, self.recipe)

    @property
    def input_key(self) -> tuple[Any, ...]:
        """Everything that the time to load a batch depends on, besides the images and the blur."""
        recipe = self.recipe
        return type(self.task), self.geometry, self.patch_size, recipe.batch, recipe.augment, recipe.warp, recipe.mosaic

    def create_sampler(self, blur: Any, store: ArrayStore | None = None, preprocess: Any = None) -> PatchSampler:
        examples = [TrainingExample(sample, sample, blur) for sample in self.samples]
        return self.task.patch_sampler(examples, self.geometry, math.prod(self.image_size), preprocess, store)

    def load_batch(self, sampler: PatchSampler, index: int) -> tuple[torch.Tensor, Any]:
        images, targets = sampler.sample_batch(np.random.default_rng(index), self.patch_size, self.recipe)
        return dequantize_batch(images), self.task.collate_targets(targets, "cpu")

    def time_loading(self, sampler: PatchSampler, batch_count: int) -> float:
        """Return the mean seconds to load a batch."""
        start = self.clock()
        for index in range(batch_count):
            self.load_batch(sampler, index)
        return (self.clock() - start) / batch_count

    def time_decoding(self, sampler: PatchSampler) -> float:
        """Return the seconds to decode the images that `sampler` has not yet decoded."""
        start = self.clock()
        for index in range(len(self.samples)):
            sampler.load_example(index)
        return self.clock() - start

    def time_update(self, sampler: PatchSampler, step_count: int) -> float:
        """Return the median seconds of a weight update, after one warm-up."""
        durations = []
        for index in range(step_count + 1):
            images, targets = self.load_batch(sampler, index)
            start = self.clock()
            self.step(images, targets, index)
            durations.append(self.clock() - start)
        return statistics.median(durations[1:])


@dataclass
class SizeResult:
    first_load_seconds: float  # of a batch at the start of training, which decodes its images
    decode_seconds: float
    load_seconds: float
    update_seconds: float
    peak_mib: float


def render_frames() -> list[Sample]:
    width, height = FRAME_SIZE
    samples = weedbench.create("dataset", "demo", width=width, height=height).samples()[:DISTINCT_FILE_COUNT]
    return [
        Sample(sample.id, sample.image, mask=sample.mask, boxes=sample.boxes, labels=sample.labels)
        for sample in samples
    ]


def read_mask(path: Path) -> np.ndarray:
    return np.asarray(Image.open(path))


def tile_frame(frame: Sample, size: tuple[int, int]) -> Sample:
    """Repeat the pixels of `frame` to fill `size` (width, height)."""
    indices = np.ix_(np.arange(size[1]) % FRAME_SIZE[1], np.arange(size[0]) % FRAME_SIZE[0])
    mask = np.asarray(frame.mask)[indices]
    return Sample(frame.id, frame.image[indices], mask=mask, boxes=frame.boxes, labels=frame.labels, label=0)


def write_dataset(directory: Path, frames: list[Sample], image_count: int, size: tuple[int, int]) -> list[Sample]:
    """Tile `frames` to `size`, and write them as JPEG images and PNG masks."""
    sources = []
    for index, frame in enumerate(frames):
        image_path = directory / f"{index}.jpg"
        mask_path = directory / f"{index}.png"
        tiled = tile_frame(frame, size)
        Image.fromarray(tiled.image).save(image_path, quality=90)
        Image.fromarray(np.asarray(tiled.mask)).save(mask_path, compress_level=1)
        sources.append((image_path, Deferred(read_mask, mask_path), frame))
    samples = []
    for index in range(image_count):
        image_path, mask, frame = sources[index % len(sources)]
        samples.append(Sample(str(index), image_path, mask=mask, boxes=frame.boxes, labels=frame.labels))
    return samples


def measure_dataset(
    network_name: str, samples: list[Sample], size: tuple[int, int], directory: Path, step_count: int, clock: Clock
) -> SizeResult:
    torch.set_num_threads(1)
    training = Training(network_name, samples, size, clock)
    with ArrayStore(directory) as store:
        sampler = training.create_sampler(weedbench.create("blur", "trajectory"), store)
        first_load_seconds = training.time_loading(sampler, step_count)
        decode_seconds = training.time_decoding(sampler)
        training.time_loading(sampler, BATCHES_PER_UPDATE * step_count)  # fills the bank of trajectories
        load_seconds = training.time_loading(sampler, BATCHES_PER_UPDATE * step_count)
        update_seconds = training.time_update(sampler, step_count)
    peak_kib = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    return SizeResult(first_load_seconds, decode_seconds, load_seconds, update_seconds, peak_kib / 1024)


def report_sizes(network_name: str, frames: list[Sample], directory: Path, is_quick: bool, clock: Clock) -> None:
    """Print each dataset's step time relative to the first's. All ratios use the first dataset's update time."""
    print(f"{network_name} with the trajectory blur, by dataset size", flush=True)
    step_count = 2 if is_quick else 5
    baseline = None
    for image_count, size in QUICK_DATASETS if is_quick else DATASETS:
        samples = write_dataset(directory, frames, image_count, size)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:  # for its own peak memory
            result = process.submit(measure_dataset, network_name, samples, size, directory, step_count, clock).result()
        baseline = baseline or result
        baseline_seconds = baseline.load_seconds + baseline.update_seconds
        step_ratio = (result.load_seconds + baseline.update_seconds) / baseline_seconds
        first_step_ratio = (result.first_load_seconds + baseline.update_seconds) / baseline_seconds
        print(
            f"  {image_count:4} x {math.prod(size) / 1e6:2.0f} MP: step {step_ratio:.2f}x "
            f"(load {result.load_seconds:.3f} s, update {result.update_seconds:.3f} s), "
            f"first {step_count} steps {first_step_ratio:.2f}x, remaining decoding {result.decode_seconds:.1f} s, "
            f"peak {result.peak_mib:.0f} MiB",
            flush=True,
        )


def list_network_names() -> list[str]:
    packages = segmenters, deblurrers, detectors, classifiers
    return [f"{component.kind}:{component.name}" for package in packages for component in package.COMPONENTS]


def create_blurs(names: list[str], directory: Path) -> dict[str, Any]:
    kernel_path = directory / "kernel.npy"
    np.save(kernel_path, np.eye(21))
    return {"none": None} | {
        name: weedbench.create("blur", name, **({"path": kernel_path} if name == "kernels" else {})) for name in names
    }


def time_steady_loading(training: Training, blur: Any, preprocess: Any) -> float:
    """Return the seconds to load a batch once the images are decoded and the bank holds its trajectories."""
    sampler = training.create_sampler(blur, None, preprocess)
    training.time_loading(sampler, TIMED_BATCH_COUNT)
    return training.time_loading(sampler, TIMED_BATCH_COUNT)


def report_blurs(
    network_names: list[str], samples: list[Sample], blurs: dict[str, Any], preprocess: Any, clock: Clock
) -> None:
    """Print the input's fraction of a step on cached images, for each network and blur."""
    height, width = samples[0].image.shape[:2]
    print(f"Input fraction of a step on {width}x{height} images, by blur")
    print(f"{'network':30}  update  {'  '.join(name.rjust(6) for name in blurs)}", flush=True)
    load_seconds: dict[tuple[Any, ...], list[float]] = {}  # networks with the same input share a measurement
    for network_name in network_names:
        try:
            training = Training(network_name, samples, (width, height), clock)
        except WeedbenchError as error:
            print(f"{network_name:30}  skipped: {error}", flush=True)
            continue
        update_seconds = training.time_update(training.create_sampler(None), 1)
        if training.input_key not in load_seconds:
            load_seconds[training.input_key] = [
                time_steady_loading(training, blur, preprocess) for blur in blurs.values()
            ]
        cells = [
            f"{seconds / (seconds + update_seconds):.1%}".rjust(max(len(name), 6))
            for name, seconds in zip(blurs, load_seconds[training.input_key], strict=True)
        ]
        print(f"{network_name:30}{update_seconds:6.2f} s  {'  '.join(cells)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help="sizes, blurs, or by default both")
    parser.add_argument("--quick", action="store_true", help="use fewer images, steps and networks")
    parser.add_argument("--cpu-time", action="store_true", help="measure CPU time, which omits waiting for the disk")
    parser.add_argument("--network", action="append", help="KIND:NAME; sizes uses the first one")
    parser.add_argument("--blur", action="append", help="a blur with its options, for blurs; by default, each built-in")
    parser.add_argument("--preprocess", help="a preprocessor that follows the blur, for blurs")
    parser.add_argument("--image-size", type=int, nargs=2, default=FRAME_SIZE, help="the width and height, for blurs")
    parser.add_argument("--directory", type=Path, help="the parent of the temporary directory")
    arguments = parser.parse_args()
    parts = arguments.parts or ["sizes", "blurs"]
    if not set(parts) <= {"sizes", "blurs"}:
        parser.error(f"parts must be sizes or blurs, got {parts}")
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    torch.set_num_threads(1)
    weedbench.retain_freed_memory()
    frames = render_frames()
    with tempfile.TemporaryDirectory(dir=arguments.directory) as directory:
        if "sizes" in parts:
            report_sizes((arguments.network or QUICK_NETWORKS)[0], frames, Path(directory), arguments.quick, clock)
        if "blurs" in parts:
            network_names = arguments.network or (list(QUICK_NETWORKS) if arguments.quick else list_network_names())
            samples = [tile_frame(frame, arguments.image_size) for frame in frames[:2]]
            blurs = create_blurs(arguments.blur or list(BLURS), Path(directory))
            preprocess = arguments.preprocess and weedbench.create("preprocess", arguments.preprocess)
            report_blurs(network_names, samples, blurs, preprocess, clock)


if __name__ == "__main__":
    main()
