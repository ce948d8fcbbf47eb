"""Measure the fast path's speedups and accuracy, the harness's overhead, and how `predict` scales.

Needs the onnx extra, and about 20 minutes on two cores.

python benchmarks/speed.py [--data-root CWFID] [networks] [agreement] [overhead] [predict]
"""

import argparse
import multiprocessing
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from PIL import Image

import networks
import processes
import weedbench
from weedbench.backends.onnx.quantization import quantize_onnx_model
from weedbench.backends.onnx.session import OnnxNetwork
from weedbench.backends.torch.optimization import DeviceNetwork
from weedbench.experiment.stages.profiling import ProfileStage
from weedbench.hardware import resolve_hardware

Measurements = Iterator[tuple[str, str]]  # a description and a result

INFERENCE_SIZES = {
    "wranet": (444, 336),
    **dict.fromkeys(["nafnet", "mprnet", "deblurganv2", "hinet", "mimo-unet", "unet"], (256, 256)),
}
TRAINING_PATCH_SIZE = 128
AGREEMENT_OPTIONS = {"seg": "unet", "scheme": "sharp-sharp", "data": "cwfid"}
OVERHEAD_OPTIONS = {"deblur": "wranet", "seg": "unet", "steps": 20, "hardware": "cpu"}
OVERHEAD_IMAGE_COUNT = 5
PREDICT_OPTIONS = {"deblur": "wranet", "seg": "unet:scale=0.5", "data": "demo:images=9,width=96,height=96", "steps": 5}
PREDICT_CASES = (  # scheme, image count, width and height
    ("sharp-restored", 1, 1728, 1152),
    ("sharp-restored", 1, 5472, 3648),
    ("sharp-sharp", 10, 640, 480),
    ("sharp-sharp", 100, 640, 480),
)


def format_speedup(baseline_seconds: float, seconds: float) -> str:
    return f"{baseline_seconds / seconds:.1f}x ({baseline_seconds:.2f} s to {seconds:.2f} s)"


def measure_networks(directory: Path, data_root: str | None) -> Measurements:
    # The baseline runs in a separate process, which keeps the allocator's default settings.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as baseline_process:
        for name, size in INFERENCE_SIZES.items():
            baseline, expected = baseline_process.submit(networks.time_unoptimized_inference, name, size).result()
            config = networks.resolve_network(name)
            network = networks.build_random_network(config)
            images = networks.create_image_batch(*size)
            seconds, actual = networks.time_inference(weedbench.accelerate(network, "cpu"), images)
            yield "{} inference, {}×{}".format(name, *size), format_speedup(baseline, seconds)
            if config.component.kind == "deblurrer":
                squared_error = (actual.clamp(0, 1) - expected.clamp(0, 1)).square().mean()
                yield f"{name} PSNR against unoptimized float32", f"{-10 * squared_error.log10():.0f} dB"
            else:
                onnx_path = directory / f"{name}.onnx"
                networks.export_network(network, config, onnx_path)
                quantize_onnx_model(onnx_path, [images], onnx_path)
                seconds, _ = networks.time_inference(OnnxNetwork(onnx_path, resolve_hardware("cpu-int8")), images)
                yield f"{name} inference in int8", format_speedup(baseline, seconds)
        size = TRAINING_PATCH_SIZE
        baseline = baseline_process.submit(networks.time_training_step, "wranet", size, optimize=False).result()
        seconds = networks.time_training_step("wranet", size, optimize=True)
        yield f"wranet training step, 2×{size}×{size}", format_speedup(baseline, seconds)


def measure_agreement(directory: Path, data_root: str | None) -> Measurements:
    options = {**AGREEMENT_OPTIONS, "data_root": data_root, "out": directory / "agreement"}
    expected = weedbench.run(**options, hardware="cpu", precision="float32").miou[0]
    profiles = ["cpu-onnx", "cpu-int8"]
    if resolve_hardware("cpu").native_bfloat16:
        profiles.append("cpu")
    for profile in profiles:
        actual = weedbench.run(**options, hardware=profile).miou[0]
        yield f"unet mIoU on CWFID, {profile} against float32", f"{actual - expected:+.4f} from {expected:.4f}"


def write_cwfid_subset(directory: Path, data_root: str | None) -> Path:
    """Write the first images of CWFID with their masks, and return the path of their TOML file."""
    samples = weedbench.create("dataset", "cwfid", root=data_root).samples()
    for index, sample in enumerate(samples[:OVERHEAD_IMAGE_COUNT]):
        for name, pixels in (("images", sample.image), ("masks", sample.mask)):
            (directory / name).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(directory / name / f"{index}.png")
    (directory / "subset.toml").write_text('root = "."\nclasses = { 0 = "soil", 1 = "crop", 2 = "weed" }\n')
    return directory / "subset.toml"


def measure_overhead(directory: Path, data_root: str | None) -> Measurements:
    method_names = {DeviceNetwork: "forward", weedbench.TrainingStep: "forward", ProfileStage: "compute_result"}
    seconds_by_class = dict.fromkeys(method_names, 0.0)
    start_times = []

    def add_timer(owner: type, method: Callable[..., Any]) -> Callable[..., Any]:
        def call_method(*arguments: Any) -> Any:
            start_times.append(time.perf_counter())
            result = method(*arguments)
            seconds = time.perf_counter() - start_times.pop()
            if not start_times:  # a nested call is counted by its caller
                seconds_by_class[owner] += seconds
            return result

        return call_method

    data = write_cwfid_subset(directory / "subset", data_root)
    with ExitStack() as patches:
        for owner, name in method_names.items():
            patches.enter_context(patch.object(owner, name, add_timer(owner, getattr(owner, name))))
        start = time.perf_counter()
        weedbench.run(**OVERHEAD_OPTIONS, data=data, out=directory / "overhead", cache=directory / "cache")
        total = time.perf_counter() - start - seconds_by_class.pop(ProfileStage)
    overhead = total - sum(seconds_by_class.values())
    yield "a run's time outside the networks", f"{overhead / total:.1%} ({overhead:.0f} of {total:.0f} s)"


def measure_predict(directory: Path, data_root: str | None) -> Measurements:
    records = directory / "predict"
    cache = directory / "cache"
    source = weedbench.create("dataset", "cwfid", root=data_root).samples()[0].image
    for scheme, image_count, width, height in PREDICT_CASES:
        table = weedbench.run(**PREDICT_OPTIONS, scheme=scheme, hardware="cpu", out=records, cache=cache)
        (row,) = table.itertuples()
        image_directory = Path(tempfile.mkdtemp(dir=directory))
        pixels = np.pad(source, [(0, height), (0, width), (0, 0)], "symmetric")[:height, :width]
        for index in range(image_count):
            Image.fromarray(np.roll(pixels, index, 0)).save(image_directory / f"{index}.jpg", quality=95)
        flags = ["--out", image_directory / "out", "--records", records, "--cache", cache]
        seconds, peak_mib = processes.measure_command("predict", row.run, image_directory, *flags)
        description = f"predict with deblurrer {row.deblurrer} and {row.model}, {image_count} × {width}×{height}"
        yield description, f"{seconds:.0f} s, {peak_mib / 1024:.2f} GiB"


SECTIONS = {
    "networks": measure_networks,
    "agreement": measure_agreement,
    "overhead": measure_overhead,
    "predict": measure_predict,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=list(SECTIONS))
    parser.add_argument("--data-root", help="CWFID's directory; without it, CWFID is downloaded")
    arguments = parser.parse_args()
    weedbench.retain_freed_memory()
    hardware = resolve_hardware("cpu")
    print(f"{hardware.fingerprint['name']}, {hardware.precision}, torch {torch.__version__}\n")
    print("| | Measured |\n|---|--:|")
    with tempfile.TemporaryDirectory() as directory:
        for section in arguments.sections:
            for description, result in SECTIONS[section](Path(directory), arguments.data_root):
                print(f"| {description} | {result} |", flush=True)


if __name__ == "__main__":
    main()
