"""The time that `predict` adds to steadynet-lite, and its peak memory, for images and rasters. Linux only.

    python benchmarks/prediction.py
    python benchmarks/prediction.py --megapixels 1000 --images 0

The baseline is the network alone on every window of a raster, and decoding plus the network for images. The time of
loading the pipeline is subtracted. "CPU" compares the CPU time of all threads, so it ignores their overlap.
It needs the extra `geo`, and 3 MB of temporary space for each megapixel.
"""

import argparse
import math
import re
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image
from rasterio.windows import Window

import weedbench
from weedbench.deployment.raster import windows

IMAGE_SIZES = ((640, 480), (1296, 966))
PATTERN_SIZE = 2048
RASTER_FORMATS = {
    "uncompressed tiles": {"tiled": True},
    "deflate tiles": {"tiled": True, "compress": "deflate", "predictor": 2, "zlevel": 1},
    "uncompressed strips": {},
}
NETWORK_SCALE = 0.4  # what its recipe gives large images


def measure_seconds(function: Callable[[], object]) -> np.ndarray:
    """Return the wall-clock and the CPU seconds of a call."""
    start = np.array([time.perf_counter(), time.process_time()])
    function()
    return np.array([time.perf_counter(), time.process_time()]) - start


def create_bundle(directory: Path) -> Path:
    """Train for two steps: the weights do not affect the network's time."""
    options = {"data": "demo:images=9,width=256,height=256", "scheme": "sharp-sharp", "steps": 2}
    segmenter = f"steadynet-lite:scale={NETWORK_SCALE},pretrained=false"
    (run,) = weedbench.run(seg=segmenter, **options, out=directory / "records", cache=directory / "cache").run
    return weedbench.export(run, out=directory / "bundle", onnx=False, records=directory / "records")


def create_pattern() -> np.ndarray:
    """Return a synthetic field with sensor noise, which compresses about as poorly as a real one."""
    dataset = weedbench.create("dataset", "demo:images=9,width=512,height=512")
    pattern = np.tile(dataset.samples("train")[0].image, (PATTERN_SIZE // 512, PATTERN_SIZE // 512, 1))
    return (pattern + np.random.default_rng(0).integers(-3, 4, pattern.shape)).clip(1, 255).astype(np.uint8)


def write_raster(path: Path, size: int, pattern: np.ndarray, options: dict) -> None:
    georeference = {"crs": "EPSG:32632", "transform": rasterio.Affine(0.003, 0, 570_000, 0, -0.003, 4_975_000)}
    row = np.tile(pattern.transpose(2, 0, 1), size // PATTERN_SIZE + 1)[..., :size]
    with (
        rasterio.Env(GDAL_CACHEMAX=2**26),
        rasterio.open(path, "w", "GTiff", size, size, 3, dtype="uint8", **georeference, **options) as dataset,
    ):
        for top in range(0, size, PATTERN_SIZE):
            height = min(PATTERN_SIZE, size - top)
            dataset.write(row[:, :height], window=Window(0, top, size, height))


class Benchmark:
    def __init__(self, bundle: Path, directory: Path) -> None:
        self.bundle = bundle
        self.directory = directory
        self.pattern = create_pattern()
        self.pipeline = weedbench.load(bundle)
        self.load_seconds = measure_seconds(lambda: weedbench.load(bundle))

    def measure_images(self, size: tuple[int, int], suffix: str, count: int) -> None:
        inputs = self.directory / "inputs"
        inputs.mkdir()
        paths = [inputs / f"{index}.{suffix}" for index in range(count)]
        Image.fromarray(self.pattern[: size[1], : size[0]]).save(paths[0], quality=90)
        for path in paths[1:]:
            shutil.copyfile(paths[0], path)
        self.pipeline(weedbench.read_image(paths[0]))
        durations = [measure_seconds(lambda path=path: self.pipeline(weedbench.read_image(path))) for path in paths]
        baseline = count * np.median(durations, 0)
        self.print_row(f"{count} {suffix} images of {size[0]}x{size[1]}", inputs, baseline)

    def measure_raster(self, megapixels: float, format_name: str) -> None:
        inputs = self.directory / "inputs"
        inputs.mkdir()
        size = round(math.sqrt(megapixels * 1e6))
        write_raster(inputs / "field.tif", size, self.pattern, RASTER_FORMATS[format_name])
        layout = windows.create_axis_layout(1, self.pipeline.input_geometry.scale, 1, windows.MAX_BLOCK_SIZE)
        window_pixel_count = sum(span.stop - span.start for span in layout.split_axis(size)) ** 2
        window_seconds = np.median([measure_seconds(lambda: self.pipeline(self.pattern)) for _ in range(7)], 0)
        baseline = window_seconds * window_pixel_count / PATTERN_SIZE**2
        self.print_row(f"{megapixels:g} megapixels, {format_name}", inputs, baseline)

    def print_row(self, case: str, inputs: Path, baseline: np.ndarray) -> None:
        """Predict `inputs`, print their row, and delete them."""
        out = self.directory / "out"
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak resident size
        seconds = measure_seconds(lambda: weedbench.predict(self.bundle, inputs, out=out)) - self.load_seconds
        peak_mib = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
        ratio, cpu_ratio = seconds / baseline
        times = f"{baseline[0]:.2f} s | {seconds[0]:.2f} s"
        print(f"| {case} | {times} | {ratio:.2f} | {cpu_ratio:.2f} | {peak_mib:,.0f} MiB |", flush=True)
        shutil.rmtree(inputs)
        shutil.rmtree(out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megapixels", type=float, nargs="*", default=[12, 100], help="the sizes of the rasters")
    parser.add_argument("--formats", nargs="+", choices=RASTER_FORMATS, default=list(RASTER_FORMATS))
    parser.add_argument("--images", type=int, default=60, help="the number of images of each size and format")
    parser.add_argument("--bundle", type=Path, help="a segmenter's bundle without gsd_mm, to skip the training")
    arguments = parser.parse_args()
    weedbench.retain_freed_memory()  # as the command line does
    with tempfile.TemporaryDirectory() as directory:
        benchmark = Benchmark(arguments.bundle or create_bundle(Path(directory)), Path(directory))
        print("| Input | Baseline | `predict` | Ratio | CPU ratio | Peak memory |\n|---|--:|--:|--:|--:|--:|")
        for size in IMAGE_SIZES if arguments.images else ():
            for suffix in ("jpg", "png"):
                benchmark.measure_images(size, suffix, arguments.images)
        for megapixels in arguments.megapixels:
            for format_name in arguments.formats:
                benchmark.measure_raster(megapixels, format_name)


if __name__ == "__main__":
    main()
